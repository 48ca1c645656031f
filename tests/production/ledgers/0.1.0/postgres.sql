SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.flue_now() RETURNS double precision
    LANGUAGE sql STABLE
    AS $$ SELECT date_part('epoch', statement_timestamp()) $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.flue_api_keys (
    id text NOT NULL,
    tenant text NOT NULL,
    secret_hash text NOT NULL,
    created_at double precision NOT NULL,
    scope text,
    readonly boolean NOT NULL,
    expires_at double precision,
    issuer_id text
);
CREATE TABLE public.flue_attachments (
    instance_uid text NOT NULL,
    id text NOT NULL,
    media_type text NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.flue_attempts (
    submission_id text NOT NULL,
    number integer NOT NULL,
    worker text NOT NULL,
    task_id text NOT NULL,
    first_batch bigint,
    started_at double precision NOT NULL,
    ended_at double precision,
    reason text
);
CREATE TABLE public.flue_batches (
    instance_uid text NOT NULL,
    number bigint NOT NULL,
    chunks text,
    notes text
);
CREATE TABLE public.flue_deliveries (
    id text NOT NULL,
    url text NOT NULL,
    payload text NOT NULL,
    tries integer NOT NULL,
    due_at double precision NOT NULL
);
CREATE TABLE public.flue_instances (
    uid text NOT NULL,
    address_key text NOT NULL,
    tenant text NOT NULL,
    path text NOT NULL,
    agent text NOT NULL,
    parent_uid text,
    created_at double precision NOT NULL,
    active_at double precision NOT NULL,
    initial_data text NOT NULL,
    fence bigint NOT NULL,
    admitted_seq bigint NOT NULL,
    settled_seq bigint NOT NULL,
    state_version bigint NOT NULL,
    state text,
    state_lock text,
    state_lock_until double precision
);
CREATE TABLE public.flue_schedules (
    id text NOT NULL,
    instance_uid text NOT NULL,
    agent text NOT NULL,
    callback text NOT NULL,
    payload text NOT NULL,
    every double precision,
    cron text,
    timezone text,
    timeout double precision NOT NULL,
    next_at double precision NOT NULL,
    due_at double precision NOT NULL,
    fence bigint NOT NULL,
    worker_id text,
    run_id text,
    deadline double precision,
    crashes integer NOT NULL,
    steps text NOT NULL
);
CREATE TABLE public.flue_schema_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.flue_submissions (
    id text NOT NULL,
    instance_uid text NOT NULL,
    seq bigint NOT NULL,
    tenant text NOT NULL,
    agent text NOT NULL,
    status text NOT NULL,
    message text NOT NULL,
    may_join boolean NOT NULL,
    idempotency_key text,
    digest text,
    traceparent text,
    parent_id text,
    root_id text,
    timeout double precision NOT NULL,
    max_attempts integer NOT NULL,
    abort_grace double precision,
    max_tokens bigint,
    max_cost double precision,
    admitted_at double precision NOT NULL,
    ready_at double precision,
    deadline double precision,
    time_left double precision,
    abort_requested boolean NOT NULL,
    worker_id text,
    resend_at double precision,
    attempt_id text,
    attempts integer NOT NULL,
    crashes integer NOT NULL,
    shared_crashes integer NOT NULL,
    isolate boolean NOT NULL,
    first_batch bigint,
    outcome text,
    error text,
    answered_by text,
    settled_at double precision,
    retried_by text,
    requests bigint DEFAULT 0 NOT NULL,
    input_tokens bigint DEFAULT 0 NOT NULL,
    output_tokens bigint DEFAULT 0 NOT NULL,
    unpriced_requests bigint DEFAULT 0 NOT NULL,
    cost double precision DEFAULT 0 NOT NULL
);
CREATE TABLE public.flue_tenant_turns (
    tenant text NOT NULL,
    served_at double precision NOT NULL
);
CREATE TABLE public.flue_usage (
    tenant text NOT NULL,
    day integer NOT NULL,
    agent text NOT NULL,
    shard integer NOT NULL,
    requests bigint DEFAULT 0 NOT NULL,
    input_tokens bigint DEFAULT 0 NOT NULL,
    output_tokens bigint DEFAULT 0 NOT NULL,
    unpriced_requests bigint DEFAULT 0 NOT NULL,
    cost double precision DEFAULT 0 NOT NULL
);
CREATE TABLE public.flue_visits (
    address_key text NOT NULL,
    client_id text NOT NULL,
    instance_uid text,
    seen_at double precision NOT NULL
);
CREATE TABLE public.flue_waits (
    id text NOT NULL,
    submission_id text NOT NULL,
    instance_uid text NOT NULL,
    tenant text NOT NULL,
    kind text NOT NULL,
    call text NOT NULL,
    child_id text,
    asked_at double precision NOT NULL,
    expires_at double precision,
    answer text,
    due_at double precision
);
CREATE TABLE public.flue_workers (
    id text NOT NULL,
    name text NOT NULL,
    slots integer NOT NULL,
    agents text NOT NULL,
    draining boolean NOT NULL,
    started_at double precision NOT NULL,
    alive_until double precision NOT NULL
);
COPY public.flue_api_keys (id, tenant, secret_hash, created_at, scope, readonly, expires_at, issuer_id) FROM stdin;
key_1a2cbb765833f8d3af94f35c60e	acme	2f4f38a5a55672d18ca22c9ea8a694bfc08785ce5b4018b2b694efbd42b628b6	1798714123.654365	\N	f	\N	\N
\.
COPY public.flue_attachments (instance_uid, id, media_type, data) FROM stdin;
inst_1a2cbb7660392ce54ba0be6bf77	att_1a2cbb765ed289a713831fedca4	image/png	\\x89504e470d0a1a0a00ff275c
\.
COPY public.flue_attempts (submission_id, number, worker, task_id, first_batch, started_at, ended_at, reason) FROM stdin;
sub_1a2cbb765f2f6250943fd852fa0	1	wrk_1a2cbb7608867014d5d94ca7169@host	sub_1a2cbb765f2f6250943fd852fa0.1	1	1798714124.053712	1798714125.271358	completed
sub_1a2cbb76c5eaa109a60fdea100b	1	wrk_1a2cbb7608867014d5d94ca7169@host	sub_1a2cbb76c5eaa109a60fdea100b.3	8	1798714125.471171	1798714125.63029	operation_failed
sub_1a2cbb76d5649f70ca32f8bcdfc	1	wrk_1a2cbb7608867014d5d94ca7169@host	sub_1a2cbb76d5649f70ca32f8bcdfc.1	1	1798714125.686601	1798714126.006855	completed
sub_1a2cbb76f1466c8bc69c09519ea	1	wrk_1a2cbb7608867014d5d94ca7169@host	sub_1a2cbb76f1466c8bc69c09519ea.1	1	1798714126.178431	1798714126.480713	waiting
sub_1a2cbb7713f6bbeb0396c1b615d	1	wrk_1a2cbb7608867014d5d94ca7169@host	sub_1a2cbb7713f6bbeb0396c1b615d.1	1	1798714126.738217	\N	\N
\.
COPY public.flue_batches (instance_uid, number, chunks, notes) FROM stdin;
inst_1a2cbb7660392ce54ba0be6bf77	1	[{"type":"message-appended","message":{"id":"entry_1a2cbb7674f829aa65fb3ccb86f","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"Gr\\u00fc\\u00dfe \\ud83c\\udf0d 'quoted' \\\\ back\\nslash \\u0000 tool=stock:{\\"item\\":\\"tea\\"}","state":"done"},{"type":"file","id":"att_1a2cbb765ed289a713831fedca4","mediaType":"image/png","size":12}],"timestamp":"2026-12-31T10:48:44.111Z","submissionId":"sub_1a2cbb765f2f6250943fd852fa0"}}]	[{"type":"input","submissionId":"sub_1a2cbb765f2f6250943fd852fa0","text":"Gr\\u00fc\\u00dfe \\ud83c\\udf0d 'quoted' \\\\ back\\nslash \\u0000 tool=stock:{\\"item\\":\\"tea\\"}","files":[{"type":"file","id":"att_1a2cbb765ed289a713831fedca4","mediaType":"image/png","size":12}],"signal":null}]
inst_1a2cbb7660392ce54ba0be6bf77	2	[{"type":"message-started","messageId":"entry_1a2cbb769c80136cee0aad70323","submissionId":"sub_1a2cbb765f2f6250943fd852fa0","turnId":"turn_1a2cbb769c8d02b88d4dd60407b","timestamp":"2026-12-31T10:48:44.744Z"}]	[{"type":"history","messages":[{"parts":[{"content":["Gr\\u00fc\\u00dfe \\ud83c\\udf0d 'quoted' \\\\ back\\nslash \\u0000 tool=stock:{\\"item\\":\\"tea\\"}",{"data":"","media_type":"image/png","vendor_metadata":null,"kind":"binary","identifier":"att_1a2cbb765ed289a713831fedca4"}],"timestamp":"2026-12-31T10:48:44.252973Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T10:48:44.253906Z","instructions":null,"kind":"request","run_id":"01a2cbb7-6774-76c4-ad63-2c7ec387d997","conversation_id":"conv_1a2cbb7660392ce54ba0be6bf77","metadata":null,"state":"complete"}]}]
inst_1a2cbb7660392ce54ba0be6bf77	3	[{"type":"tool-input","messageId":"entry_1a2cbb769c80136cee0aad70323","toolCallId":"call_1_0","toolName":"stock","input":{"item":"tea"},"timestamp":"2026-12-31T10:48:44.874Z"},{"type":"message-completed","messageId":"entry_1a2cbb769c80136cee0aad70323","timestamp":"2026-12-31T10:48:44.874Z"}]	[{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":0,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,1],{"parts":[{"tool_name":"stock","args":"{\\"item\\":\\"tea\\"}","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"id":null,"provider_name":null,"provider_details":null,"part_kind":"tool-call"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":0,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T10:48:44.417257Z","request_timestamp":"2026-12-31T10:48:44.299215Z","duration":"PT0.246019S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20400/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"tool_calls"},"provider_response_id":"chatcmpl-1","finish_reason":"tool_call","run_id":"01a2cbb7-6774-76c4-ad63-2c7ec387d997","conversation_id":"conv_1a2cbb7660392ce54ba0be6bf77","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]},{"type":"started","toolCallId":"call_1_0","onInterrupt":"report"}]
inst_1a2cbb7660392ce54ba0be6bf77	4	[{"type":"tool-output","toolCallId":"call_1_0","durationMs":104,"timestamp":"2026-12-31T10:48:44.999Z","output":"stocked"}]	[{"type":"result","toolCallId":"call_1_0","parts":[{"tool_name":"stock","content":"stocked","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"metadata":null,"timestamp":"2026-12-31T10:48:44.999266Z","outcome":"success","retry":null,"answered_by":null,"part_kind":"tool-return"}]}]
inst_1a2cbb7660392ce54ba0be6bf77	5	[{"type":"message-started","messageId":"entry_1a2cbb769c80136cee0aad70323","submissionId":"sub_1a2cbb765f2f6250943fd852fa0","turnId":"turn_1a2cbb76b0da2e185105fcdbbc3","timestamp":"2026-12-31T10:48:45.069Z"},{"type":"message-delta","messageId":"entry_1a2cbb769c80136cee0aad70323","kind":"text","delta":"w0 "}]	[{"type":"history","messages":[[0,2],{"parts":[{"tool_name":"stock","content":"stocked","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"metadata":null,"timestamp":"2026-12-31T10:48:44.999266Z","outcome":"success","retry":null,"answered_by":null,"part_kind":"tool-return"}],"timestamp":"2026-12-31T10:48:45.016398Z","instructions":null,"kind":"request","run_id":"01a2cbb7-6774-76c4-ad63-2c7ec387d997","conversation_id":"conv_1a2cbb7660392ce54ba0be6bf77","metadata":null,"state":"complete"}]}]
inst_1a2cbb7660392ce54ba0be6bf77	6	[{"type":"message-delta","messageId":"entry_1a2cbb769c80136cee0aad70323","kind":"text","delta":"w1 w2 "}]	\N
inst_1a2cbb7660392ce54ba0be6bf77	7	[{"type":"message-completed","messageId":"entry_1a2cbb769c80136cee0aad70323","timestamp":"2026-12-31T10:48:45.207Z"},{"type":"submission-settled","submissionId":"sub_1a2cbb765f2f6250943fd852fa0","outcome":"completed","timestamp":"2026-12-31T10:48:45.305Z","answeredBySubmissionId":"sub_1a2cbb765f2f6250943fd852fa0"}]	[{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":3,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,3],{"parts":[{"content":"w0 w1 w2 ","id":null,"provider_name":null,"provider_details":null,"citations":null,"part_kind":"text"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":3,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T10:48:45.068033Z","request_timestamp":"2026-12-31T10:48:45.029319Z","duration":"PT0.167125S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20400/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"stop"},"provider_response_id":"chatcmpl-1","finish_reason":"stop","run_id":"01a2cbb7-6774-76c4-ad63-2c7ec387d997","conversation_id":"conv_1a2cbb7660392ce54ba0be6bf77","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]},{"type":"history","messages":[[0,4]]},{"type":"answered","output":"w0 w1 w2 "},{"type":"closed","forgetInput":false}]
inst_1a2cbb7660392ce54ba0be6bf77	8	[{"type":"message-appended","message":{"id":"entry_1a2cbb76cbb24269a15572ee314","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"fail=400","state":"done"}],"timestamp":"2026-12-31T10:48:45.499Z","submissionId":"sub_1a2cbb76c5eaa109a60fdea100b"}}]	[{"type":"input","submissionId":"sub_1a2cbb76c5eaa109a60fdea100b","text":"fail=400","files":[],"signal":null}]
inst_1a2cbb7660392ce54ba0be6bf77	9	[{"type":"submission-settled","submissionId":"sub_1a2cbb76c5eaa109a60fdea100b","outcome":"failed","timestamp":"2026-12-31T10:48:45.632Z","error":{"name":"OperationFailedError","type":"operation_failed","message":"The reply failed: the model's provider answered HTTP 400.","details":"The worker's log has the cause under err_1a2cbb76d320c7a19cea888c04e.","meta":{"operation":"prompt","reason":"the model's provider answered HTTP 400"}}}]	[{"type":"closed","forgetInput":true}]
inst_1a2cbb76a8eb3e69c563d9ca675	1	[{"type":"message-appended","message":{"id":"entry_1a2cbb76d9ebb71c82f0fc190b0","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"hello","state":"done"}],"timestamp":"2026-12-31T10:48:45.726Z","submissionId":"sub_1a2cbb76d5649f70ca32f8bcdfc"}}]	[{"type":"input","submissionId":"sub_1a2cbb76d5649f70ca32f8bcdfc","text":"hello","files":[],"signal":null}]
inst_1a2cbb76a8eb3e69c563d9ca675	2	[{"type":"message-started","messageId":"entry_1a2cbb76e0d34dfbcad04a03e81","submissionId":"sub_1a2cbb76d5649f70ca32f8bcdfc","turnId":"turn_1a2cbb76e0d9b7bdfab0c7e2ec9","timestamp":"2026-12-31T10:48:45.837Z"},{"type":"message-delta","messageId":"entry_1a2cbb76e0d34dfbcad04a03e81","kind":"text","delta":"w0 "}]	[{"type":"history","messages":[{"parts":[{"content":"hello","timestamp":"2026-12-31T10:48:45.779750Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T10:48:45.780246Z","instructions":null,"kind":"request","run_id":"01a2cbb7-6d9f-75a9-b2a3-9543c0e28f83","conversation_id":"conv_1a2cbb76a8eb3e69c563d9ca675","metadata":null,"state":"complete"}]}]
inst_1a2cbb76a8eb3e69c563d9ca675	3	[{"type":"message-delta","messageId":"entry_1a2cbb76e0d34dfbcad04a03e81","kind":"text","delta":"w1 w2 "}]	\N
inst_1a2cbb76a8eb3e69c563d9ca675	4	[{"type":"message-completed","messageId":"entry_1a2cbb76e0d34dfbcad04a03e81","timestamp":"2026-12-31T10:48:45.964Z"},{"type":"submission-settled","submissionId":"sub_1a2cbb76d5649f70ca32f8bcdfc","outcome":"completed","timestamp":"2026-12-31T10:48:46.010Z","answeredBySubmissionId":"sub_1a2cbb76d5649f70ca32f8bcdfc"}]	[{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":3,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,1],{"parts":[{"content":"w0 w1 w2 ","id":null,"provider_name":null,"provider_details":null,"citations":null,"part_kind":"text"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":3,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T10:48:45.836024Z","request_timestamp":"2026-12-31T10:48:45.804118Z","duration":"PT0.157739S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20400/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"stop"},"provider_response_id":"chatcmpl-1","finish_reason":"stop","run_id":"01a2cbb7-6d9f-75a9-b2a3-9543c0e28f83","conversation_id":"conv_1a2cbb76a8eb3e69c563d9ca675","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]},{"type":"history","messages":[[0,2]]},{"type":"answered","output":"w0 w1 w2 "},{"type":"closed","forgetInput":false}]
inst_1a2cbb76f20c058561be814f9dd	1	[{"type":"message-appended","message":{"id":"entry_1a2cbb76f85f82ea67a61e6940b","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"tool=refund:{\\"amount\\":5}","state":"done"}],"timestamp":"2026-12-31T10:48:46.213Z","submissionId":"sub_1a2cbb76f1466c8bc69c09519ea"}}]	[{"type":"input","submissionId":"sub_1a2cbb76f1466c8bc69c09519ea","text":"tool=refund:{\\"amount\\":5}","files":[],"signal":null}]
inst_1a2cbb76f20c058561be814f9dd	2	[{"type":"message-started","messageId":"entry_1a2cbb76ff4ac632552a54b25a2","submissionId":"sub_1a2cbb76f1466c8bc69c09519ea","turnId":"turn_1a2cbb76ff51edc33fc9a4eafec","timestamp":"2026-12-31T10:48:46.325Z"}]	[{"type":"history","messages":[{"parts":[{"content":"tool=refund:{\\"amount\\":5}","timestamp":"2026-12-31T10:48:46.231901Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T10:48:46.232262Z","instructions":null,"kind":"request","run_id":"01a2cbb7-6f85-772c-ba18-005b1477a34a","conversation_id":"conv_1a2cbb76f20c058561be814f9dd","metadata":null,"state":"complete"}]}]
inst_1a2cbb76f20c058561be814f9dd	3	[{"type":"tool-input","messageId":"entry_1a2cbb76ff4ac632552a54b25a2","toolCallId":"call_1_0","toolName":"refund","input":{"amount":5},"timestamp":"2026-12-31T10:48:46.436Z"},{"type":"message-completed","messageId":"entry_1a2cbb76ff4ac632552a54b25a2","timestamp":"2026-12-31T10:48:46.436Z"}]	[{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":0,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,1],{"parts":[{"tool_name":"refund","args":"{\\"amount\\":5}","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"id":null,"provider_name":null,"provider_details":null,"part_kind":"tool-call"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":0,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T10:48:46.323654Z","request_timestamp":"2026-12-31T10:48:46.284092Z","duration":"PT0.148505S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20400/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"tool_calls"},"provider_response_id":"chatcmpl-1","finish_reason":"tool_call","run_id":"01a2cbb7-6f85-772c-ba18-005b1477a34a","conversation_id":"conv_1a2cbb76f20c058561be814f9dd","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]}]
inst_1a2cbb76f20c058561be814f9dd	4	[{"type":"data-part","messageId":"entry_1a2cbb76ff4ac632552a54b25a2","name":"approvals","data":[{"toolCallId":"call_1_0","toolName":"refund","kind":"approval","path":"/agents/shop/parked","submissionId":"sub_1a2cbb76f1466c8bc69c09519ea","askedAt":"2026-12-31T10:48:46.480Z","input":{"amount":5}}]}]	\N
inst_1a2cbb771466f66b1a5b789529f	1	[{"type":"message-appended","message":{"id":"entry_1a2cbb771aeffd5f5ed718f8dd5","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"tokens=6 hold=3:1 tag=18578ea93a9f","state":"done"}],"timestamp":"2026-12-31T10:48:46.766Z","submissionId":"sub_1a2cbb7713f6bbeb0396c1b615d"}}]	[{"type":"input","submissionId":"sub_1a2cbb7713f6bbeb0396c1b615d","text":"tokens=6 hold=3:1 tag=18578ea93a9f","files":[],"signal":null}]
inst_1a2cbb771466f66b1a5b789529f	2	[{"type":"message-started","messageId":"entry_1a2cbb77223861f073876c80efa","submissionId":"sub_1a2cbb7713f6bbeb0396c1b615d","turnId":"turn_1a2cbb772233246bd0888a0c5b4","timestamp":"2026-12-31T10:48:46.883Z"},{"type":"message-delta","messageId":"entry_1a2cbb77223861f073876c80efa","kind":"text","delta":"w0 "}]	[{"type":"history","messages":[{"parts":[{"content":"tokens=6 hold=3:1 tag=18578ea93a9f","timestamp":"2026-12-31T10:48:46.794559Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T10:48:46.795006Z","instructions":null,"kind":"request","run_id":"01a2cbb7-71af-7305-b5fc-e51f7ec8ecaa","conversation_id":"conv_1a2cbb771466f66b1a5b789529f","metadata":null,"state":"complete"}]}]
inst_1a2cbb771466f66b1a5b789529f	3	[{"type":"message-delta","messageId":"entry_1a2cbb77223861f073876c80efa","kind":"text","delta":"w1 w2 "}]	\N
\.
COPY public.flue_deliveries (id, url, payload, tries, due_at) FROM stdin;
\.
COPY public.flue_instances (uid, address_key, tenant, path, agent, parent_uid, created_at, active_at, initial_data, fence, admitted_seq, settled_seq, state_version, state, state_lock, state_lock_until) FROM stdin;
inst_1a2cbb7660392ce54ba0be6bf77	49c988815355f169a23ac1f8ce9ff8494e112c61	acme	/agents/shop/done	shop	\N	1798714123.789039	1798714125.63029	null	4	2	2	1	{"items":["tea"]}	\N	\N
inst_1a2cbb76a8eb3e69c563d9ca675	9d3601f27d8681e87e5c21fc22367103487d6e91	acme	/agents/shop/done/sub/branch/north	branch	inst_1a2cbb7660392ce54ba0be6bf77	1798714124.949137	1798714126.006855	{"item":"tea"}	2	1	1	0	\N	\N	\N
inst_1a2cbb76f20c058561be814f9dd	26e1ffb2c7cbd6792d938e87a73978bc5d577c29	acme	/agents/shop/parked	shop	\N	1798714126.112397	1798714126.480713	null	2	1	0	0	\N	\N	\N
inst_1a2cbb771466f66b1a5b789529f	0789e583d2cc39a301397b580e22ca398cbd3ec6	acme	/agents/shop/cut	shop	\N	1798714126.662614	1798714126.98283	null	1	2	0	0	\N	\N	\N
\.
COPY public.flue_schedules (id, instance_uid, agent, callback, payload, every, cron, timezone, timeout, next_at, due_at, fence, worker_id, run_id, deadline, crashes, steps) FROM stdin;
sched_e4dbf59222f385a60ff197db70ce2f33	inst_1a2cbb7660392ce54ba0be6bf77	shop	remind	"tea"	\N	\N	\N	1576800000	4102444800	4102444800	0	\N	\N	\N	0	{}
sched_1a2cbb77424687d09d6923258df	inst_1a2cbb76f20c058561be814f9dd	shop	remind	"now"	\N	\N	\N	1576800000	1798714127.41242	1798714127.41242	0	\N	\N	\N	0	{}
\.
COPY public.flue_schema_version (version_num) FROM stdin;
0001
\.
COPY public.flue_submissions (id, instance_uid, seq, tenant, agent, status, message, may_join, idempotency_key, digest, traceparent, parent_id, root_id, timeout, max_attempts, abort_grace, max_tokens, max_cost, admitted_at, ready_at, deadline, time_left, abort_requested, worker_id, resend_at, attempt_id, attempts, crashes, shared_crashes, isolate, first_batch, outcome, error, answered_by, settled_at, retried_by, requests, input_tokens, output_tokens, unpriced_requests, cost) FROM stdin;
sub_1a2cbb765f2f6250943fd852fa0	inst_1a2cbb7660392ce54ba0be6bf77	1	acme	shop	settled	{"body":"Gr\\u00fc\\u00dfe \\ud83c\\udf0d 'quoted' \\\\ back\\nslash \\u0000 tool=stock:{\\"item\\":\\"tea\\"}","files":[{"type":"file","id":"att_1a2cbb765ed289a713831fedca4","mediaType":"image/png","size":12}]}	t	de5f2cbf4c10a0d146f2a671aac363e8640fefc469ad42ac25364f19e4bc194f	64eb5cc77e178ddbe94f0abc8729b7805a90189b84db4181d4def108d20d8dd9	\N	\N	\N	1576800000	10	\N	\N	\N	1798714123.789039	1798714123.789039	\N	\N	f	\N	\N	\N	1	0	0	f	1	completed	\N	sub_1a2cbb765f2f6250943fd852fa0	1798714125.271358	\N	2	20	3	2	0
sub_1a2cbb76c5eaa109a60fdea100b	inst_1a2cbb7660392ce54ba0be6bf77	2	acme	shop	settled	{"body":"fail=400","files":[]}	t	\N	\N	\N	\N	\N	1576800000	10	\N	\N	\N	1798714125.41894	1798714125.41894	\N	\N	f	\N	\N	\N	1	0	0	f	8	failed	{"name":"OperationFailedError","type":"operation_failed","message":"The reply failed: the model's provider answered HTTP 400.","details":"The worker's log has the cause under err_1a2cbb76d320c7a19cea888c04e.","meta":{"operation":"prompt","reason":"the model's provider answered HTTP 400"}}	\N	1798714125.63029	\N	0	0	0	0	0
sub_1a2cbb76d5649f70ca32f8bcdfc	inst_1a2cbb76a8eb3e69c563d9ca675	1	acme	branch	settled	{"body":"hello","files":[]}	t	\N	\N	\N	\N	\N	3600	10	\N	\N	\N	1798714125.657391	1798714125.657391	\N	\N	f	\N	\N	\N	1	0	0	f	1	completed	\N	sub_1a2cbb76d5649f70ca32f8bcdfc	1798714126.006855	\N	1	10	3	1	0
sub_1a2cbb76f1466c8bc69c09519ea	inst_1a2cbb76f20c058561be814f9dd	1	acme	shop	waiting	{"body":"tool=refund:{\\"amount\\":5}","files":[]}	t	\N	\N	\N	\N	\N	1576800000	10	\N	\N	\N	1798714126.112397	1798714126.480713	\N	1576799999.6316843	f	\N	\N	\N	1	0	0	f	1	\N	\N	\N	\N	\N	1	10	0	1	0
sub_1a2cbb7713f6bbeb0396c1b615d	inst_1a2cbb771466f66b1a5b789529f	1	acme	shop	running	{"body":"tokens=6 hold=3:1 tag=18578ea93a9f","files":[]}	t	\N	\N	\N	\N	\N	1576800000	10	\N	\N	\N	1798714126.662614	1798714126.662614	3375514126.662614	\N	f	wrk_1a2cbb7608867014d5d94ca7169	\N	run_1a2cbb771823ef39248ec2f379d	1	0	0	f	1	\N	\N	\N	\N	\N	0	0	0	0	0
sub_1a2cbb7728681af2b6602a0ec2d	inst_1a2cbb771466f66b1a5b789529f	2	acme	shop	queued	{"body":"tokens=8","files":[]}	f	\N	\N	\N	\N	\N	1576800000	10	\N	\N	\N	1798714126.98283	\N	\N	\N	f	\N	\N	\N	0	0	0	f	\N	\N	\N	\N	\N	\N	0	0	0	0	0
\.
COPY public.flue_tenant_turns (tenant, served_at) FROM stdin;
\.
COPY public.flue_usage (tenant, day, agent, shard, requests, input_tokens, output_tokens, unpriced_requests, cost) FROM stdin;
acme	20818	shop	11	2	20	3	2	0
acme	20818	branch	1	1	10	3	1	0
\.
COPY public.flue_visits (address_key, client_id, instance_uid, seen_at) FROM stdin;
\.
COPY public.flue_waits (id, submission_id, instance_uid, tenant, kind, call, child_id, asked_at, expires_at, answer, due_at) FROM stdin;
wait_1a2cbb770cb955b62700c57eaed	sub_1a2cbb76f1466c8bc69c09519ea	inst_1a2cbb76f20c058561be814f9dd	acme	approval	{"kind":"approval","id":"call_1_0","tool_name":"refund","input":{"amount":5},"starts":0,"metadata":null}	\N	1798714126.480713	\N	\N	\N
\.
COPY public.flue_workers (id, name, slots, agents, draining, started_at, alive_until) FROM stdin;
wrk_1a2cbb7608867014d5d94ca7169	wrk_1a2cbb7608867014d5d94ca7169@host	1000	["shop","branch","narrow","metered"]	f	1798714123.227431	1798714129.270323
\.
ALTER TABLE ONLY public.flue_api_keys
    ADD CONSTRAINT flue_api_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.flue_attachments
    ADD CONSTRAINT flue_attachments_pkey PRIMARY KEY (instance_uid, id);
ALTER TABLE ONLY public.flue_attempts
    ADD CONSTRAINT flue_attempts_pkey PRIMARY KEY (submission_id, number);
ALTER TABLE ONLY public.flue_batches
    ADD CONSTRAINT flue_batches_pkey PRIMARY KEY (instance_uid, number);
ALTER TABLE ONLY public.flue_deliveries
    ADD CONSTRAINT flue_deliveries_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.flue_instances
    ADD CONSTRAINT flue_instances_pkey PRIMARY KEY (uid);
ALTER TABLE ONLY public.flue_schedules
    ADD CONSTRAINT flue_schedules_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.flue_schema_version
    ADD CONSTRAINT flue_schema_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.flue_submissions
    ADD CONSTRAINT flue_submissions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.flue_tenant_turns
    ADD CONSTRAINT flue_tenant_turns_pkey PRIMARY KEY (tenant);
ALTER TABLE ONLY public.flue_usage
    ADD CONSTRAINT flue_usage_pkey PRIMARY KEY (tenant, day, agent, shard);
ALTER TABLE ONLY public.flue_visits
    ADD CONSTRAINT flue_visits_pkey PRIMARY KEY (address_key, client_id);
ALTER TABLE ONLY public.flue_waits
    ADD CONSTRAINT flue_waits_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.flue_workers
    ADD CONSTRAINT flue_workers_pkey PRIMARY KEY (id);
CREATE INDEX flue_api_keys_expiry ON public.flue_api_keys USING btree (expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX flue_api_keys_issuer ON public.flue_api_keys USING btree (issuer_id) WHERE (issuer_id IS NOT NULL);
CREATE UNIQUE INDEX flue_api_keys_secret ON public.flue_api_keys USING btree (secret_hash);
CREATE INDEX flue_deliveries_due ON public.flue_deliveries USING btree (due_at);
CREATE UNIQUE INDEX flue_instances_address ON public.flue_instances USING btree (address_key);
CREATE INDEX flue_instances_children ON public.flue_instances USING btree (parent_uid, created_at) WHERE (parent_uid IS NOT NULL);
CREATE INDEX flue_instances_tenant ON public.flue_instances USING btree (tenant, uid);
CREATE INDEX flue_schedules_due ON public.flue_schedules USING btree (due_at);
CREATE INDEX flue_schedules_instance ON public.flue_schedules USING btree (instance_uid);
CREATE INDEX flue_submissions_all_failed ON public.flue_submissions USING btree (id) WHERE (outcome = 'failed'::text);
CREATE INDEX flue_submissions_deadline ON public.flue_submissions USING btree (deadline) WHERE (deadline IS NOT NULL);
CREATE INDEX flue_submissions_failed ON public.flue_submissions USING btree (tenant, id) WHERE (outcome = 'failed'::text);
CREATE UNIQUE INDEX flue_submissions_idempotency ON public.flue_submissions USING btree (idempotency_key, instance_uid) WHERE (idempotency_key IS NOT NULL);
CREATE UNIQUE INDEX flue_submissions_one_head ON public.flue_submissions USING btree (instance_uid) WHERE (status = ANY (ARRAY['ready'::text, 'running'::text, 'waiting'::text]));
CREATE UNIQUE INDEX flue_submissions_order ON public.flue_submissions USING btree (instance_uid, seq);
CREATE INDEX flue_submissions_queued ON public.flue_submissions USING btree (tenant) WHERE (status = 'queued'::text);
CREATE INDEX flue_submissions_ready ON public.flue_submissions USING btree (tenant, agent, ready_at) WHERE (status = 'ready'::text);
CREATE INDEX flue_submissions_resend ON public.flue_submissions USING btree (resend_at) WHERE (resend_at IS NOT NULL);
CREATE INDEX flue_submissions_running ON public.flue_submissions USING btree (worker_id, tenant, agent) WHERE (status = 'running'::text);
CREATE INDEX flue_submissions_tenant ON public.flue_submissions USING btree (tenant, id);
CREATE INDEX flue_submissions_tree ON public.flue_submissions USING btree (root_id) WHERE (root_id IS NOT NULL);
CREATE INDEX flue_submissions_waiting ON public.flue_submissions USING btree (tenant, id) WHERE (status = 'waiting'::text);
CREATE INDEX flue_visits_instance ON public.flue_visits USING btree (instance_uid, seen_at);
CREATE INDEX flue_waits_child ON public.flue_waits USING btree (child_id) WHERE (child_id IS NOT NULL);
CREATE INDEX flue_waits_due ON public.flue_waits USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX flue_waits_instance ON public.flue_waits USING btree (instance_uid);
CREATE INDEX flue_waits_open ON public.flue_waits USING btree (tenant, id) WHERE (answer IS NULL);
CREATE INDEX flue_waits_submission ON public.flue_waits USING btree (submission_id);
ALTER TABLE ONLY public.flue_api_keys
    ADD CONSTRAINT flue_api_keys_issuer_id_fkey FOREIGN KEY (issuer_id) REFERENCES public.flue_api_keys(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.flue_attachments
    ADD CONSTRAINT flue_attachments_instance_uid_fkey FOREIGN KEY (instance_uid) REFERENCES public.flue_instances(uid) ON DELETE CASCADE;
ALTER TABLE ONLY public.flue_attempts
    ADD CONSTRAINT flue_attempts_submission_id_fkey FOREIGN KEY (submission_id) REFERENCES public.flue_submissions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.flue_batches
    ADD CONSTRAINT flue_batches_instance_uid_fkey FOREIGN KEY (instance_uid) REFERENCES public.flue_instances(uid) ON DELETE CASCADE;
ALTER TABLE ONLY public.flue_instances
    ADD CONSTRAINT flue_instances_parent_uid_fkey FOREIGN KEY (parent_uid) REFERENCES public.flue_instances(uid) ON DELETE CASCADE;
ALTER TABLE ONLY public.flue_schedules
    ADD CONSTRAINT flue_schedules_instance_uid_fkey FOREIGN KEY (instance_uid) REFERENCES public.flue_instances(uid) ON DELETE CASCADE;
ALTER TABLE ONLY public.flue_submissions
    ADD CONSTRAINT flue_submissions_instance_uid_fkey FOREIGN KEY (instance_uid) REFERENCES public.flue_instances(uid) ON DELETE CASCADE;
ALTER TABLE ONLY public.flue_visits
    ADD CONSTRAINT flue_visits_instance_uid_fkey FOREIGN KEY (instance_uid) REFERENCES public.flue_instances(uid) ON DELETE SET NULL;
ALTER TABLE ONLY public.flue_waits
    ADD CONSTRAINT flue_waits_submission_id_fkey FOREIGN KEY (submission_id) REFERENCES public.flue_submissions(id) ON DELETE CASCADE;
