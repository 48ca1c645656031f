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
key_1a2cbdf06b31109ae38aabd5c49	acme	57970be830769573a3a87042e217cb5d7d29c14f5d8fc91aebfc4a5105454945	1798716720.821191	\N	f	\N	\N
\.
COPY public.flue_attachments (instance_uid, id, media_type, data) FROM stdin;
inst_1a2cbdf06d120cc91bdbdacd621	att_1a2cbdf06cd2499f01f87dd7b1e	image/png	\\x89504e470d0a1a0a00ff275c
\.
COPY public.flue_attempts (submission_id, number, worker, task_id, first_batch, started_at, ended_at, reason) FROM stdin;
sub_1a2cbdf06cda6822db09d104923	1	wrk_1a2cbdf05254a8c36f837a65c71@host	sub_1a2cbdf06cda6822db09d104923.1	1	1798716720.910808	1798716721.084371	completed
sub_1a2cbdf07dd45b4c370dbee9cf1	1	wrk_1a2cbdf05254a8c36f837a65c71@host	sub_1a2cbdf07dd45b4c370dbee9cf1.3	6	1798716721.132698	1798716721.159583	operation_failed
sub_1a2cbdf0810101cb785846b473e	1	wrk_1a2cbdf05254a8c36f837a65c71@host	sub_1a2cbdf0810101cb785846b473e.1	1	1798716721.17918	1798716721.213089	completed
sub_1a2cbdf084baab2db914f3a5f7f	1	wrk_1a2cbdf05254a8c36f837a65c71@host	sub_1a2cbdf084baab2db914f3a5f7f.1	1	1798716721.238187	1798716721.269238	waiting
sub_1a2cbdf08908d471f465acd9dd9	1	wrk_1a2cbdf05254a8c36f837a65c71@host	sub_1a2cbdf08908d471f465acd9dd9.1	1	1798716721.307133	\N	\N
\.
COPY public.flue_batches (instance_uid, number, chunks, notes) FROM stdin;
inst_1a2cbdf06d120cc91bdbdacd621	1	[{"type":"message-appended","message":{"id":"entry_1a2cbdf0722cb5af7b13e33bdb5","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"Gr\\u00fc\\u00dfe \\ud83c\\udf0d 'quoted' \\\\ back\\nslash \\u0000 tool=stock:{\\"item\\":\\"tea\\"}","state":"done"},{"type":"file","id":"att_1a2cbdf06cd2499f01f87dd7b1e","mediaType":"image/png","size":12}],"timestamp":"2026-12-31T11:32:00.930Z","submissionId":"sub_1a2cbdf06cda6822db09d104923"}}]	[{"type":"input","submissionId":"sub_1a2cbdf06cda6822db09d104923","text":"Gr\\u00fc\\u00dfe \\ud83c\\udf0d 'quoted' \\\\ back\\nslash \\u0000 tool=stock:{\\"item\\":\\"tea\\"}","files":[{"type":"file","id":"att_1a2cbdf06cd2499f01f87dd7b1e","mediaType":"image/png","size":12}],"signal":null}]
inst_1a2cbdf06d120cc91bdbdacd621	2	[{"type":"message-started","messageId":"entry_1a2cbdf0769ce1668254f38eef1","submissionId":"sub_1a2cbdf06cda6822db09d104923","turnId":"turn_1a2cbdf0769aed0998713d674af","timestamp":"2026-12-31T11:32:01.001Z"},{"type":"tool-input","messageId":"entry_1a2cbdf0769ce1668254f38eef1","toolCallId":"call_1_0","toolName":"stock","input":{"item":"tea"},"timestamp":"2026-12-31T11:32:01.011Z"},{"type":"message-completed","messageId":"entry_1a2cbdf0769ce1668254f38eef1","timestamp":"2026-12-31T11:32:01.011Z"}]	[{"type":"history","messages":[{"parts":[{"content":["Gr\\u00fc\\u00dfe \\ud83c\\udf0d 'quoted' \\\\ back\\nslash \\u0000 tool=stock:{\\"item\\":\\"tea\\"}",{"data":"","media_type":"image/png","vendor_metadata":null,"kind":"binary","identifier":"att_1a2cbdf06cd2499f01f87dd7b1e"}],"timestamp":"2026-12-31T11:32:00.949179Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T11:32:00.949979Z","instructions":null,"kind":"request","run_id":"01a2cbdf-0729-75cb-b206-33f2de01b6d8","conversation_id":"conv_1a2cbdf06d120cc91bdbdacd621","metadata":null,"state":"complete"}]},{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":0,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,1],{"parts":[{"tool_name":"stock","args":"{\\"item\\":\\"tea\\"}","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"id":null,"provider_name":null,"provider_details":null,"part_kind":"tool-call"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":0,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T11:32:00.997383Z","request_timestamp":"2026-12-31T11:32:00.957952Z","duration":"PT0.04629S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20000/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"tool_calls"},"provider_response_id":"chatcmpl-1","finish_reason":"tool_call","run_id":"01a2cbdf-0729-75cb-b206-33f2de01b6d8","conversation_id":"conv_1a2cbdf06d120cc91bdbdacd621","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]},{"type":"started","toolCallId":"call_1_0","onInterrupt":"report"}]
inst_1a2cbdf06d120cc91bdbdacd621	3	[{"type":"tool-output","toolCallId":"call_1_0","durationMs":26,"timestamp":"2026-12-31T11:32:01.049Z","output":"stocked"}]	[{"type":"result","toolCallId":"call_1_0","parts":[{"tool_name":"stock","content":"stocked","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"metadata":null,"timestamp":"2026-12-31T11:32:01.049253Z","outcome":"success","retry":null,"answered_by":null,"part_kind":"tool-return"}]}]
inst_1a2cbdf06d120cc91bdbdacd621	4	[{"type":"message-started","messageId":"entry_1a2cbdf0769ce1668254f38eef1","submissionId":"sub_1a2cbdf06cda6822db09d104923","turnId":"turn_1a2cbdf07aed155dae1ea236c32","timestamp":"2026-12-31T11:32:01.070Z"},{"type":"message-delta","messageId":"entry_1a2cbdf0769ce1668254f38eef1","kind":"text","delta":"w0 "}]	[{"type":"history","messages":[[0,2],{"parts":[{"tool_name":"stock","content":"stocked","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"metadata":null,"timestamp":"2026-12-31T11:32:01.049253Z","outcome":"success","retry":null,"answered_by":null,"part_kind":"tool-return"}],"timestamp":"2026-12-31T11:32:01.055785Z","instructions":null,"kind":"request","run_id":"01a2cbdf-0729-75cb-b206-33f2de01b6d8","conversation_id":"conv_1a2cbdf06d120cc91bdbdacd621","metadata":null,"state":"complete"}]}]
inst_1a2cbdf06d120cc91bdbdacd621	5	[{"type":"message-delta","messageId":"entry_1a2cbdf0769ce1668254f38eef1","kind":"text","delta":"w1 w2 "},{"type":"message-completed","messageId":"entry_1a2cbdf0769ce1668254f38eef1","timestamp":"2026-12-31T11:32:01.079Z"},{"type":"submission-settled","submissionId":"sub_1a2cbdf06cda6822db09d104923","outcome":"completed","timestamp":"2026-12-31T11:32:01.091Z","answeredBySubmissionId":"sub_1a2cbdf06cda6822db09d104923"}]	[{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":3,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,3],{"parts":[{"content":"w0 w1 w2 ","id":null,"provider_name":null,"provider_details":null,"citations":null,"part_kind":"text"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":3,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T11:32:01.067877Z","request_timestamp":"2026-12-31T11:32:01.060528Z","duration":"PT0.015213S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20000/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"stop"},"provider_response_id":"chatcmpl-1","finish_reason":"stop","run_id":"01a2cbdf-0729-75cb-b206-33f2de01b6d8","conversation_id":"conv_1a2cbdf06d120cc91bdbdacd621","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]},{"type":"history","messages":[[0,4]]},{"type":"answered","output":"w0 w1 w2 "},{"type":"closed","forgetInput":false}]
inst_1a2cbdf06d120cc91bdbdacd621	6	[{"type":"message-appended","message":{"id":"entry_1a2cbdf07efb8fff31aa2c55d1d","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"fail=400","state":"done"}],"timestamp":"2026-12-31T11:32:01.135Z","submissionId":"sub_1a2cbdf07dd45b4c370dbee9cf1"}},{"type":"submission-settled","submissionId":"sub_1a2cbdf07dd45b4c370dbee9cf1","outcome":"failed","timestamp":"2026-12-31T11:32:01.160Z","error":{"name":"OperationFailedError","type":"operation_failed","message":"The reply failed: the model's provider answered HTTP 400.","details":"The worker's log has the cause under err_1a2cbdf0806e266fc3a67025f24.","meta":{"operation":"prompt","reason":"the model's provider answered HTTP 400"}}}]	[{"type":"input","submissionId":"sub_1a2cbdf07dd45b4c370dbee9cf1","text":"fail=400","files":[],"signal":null},{"type":"closed","forgetInput":true}]
inst_1a2cbdf078be643bc004e83e585	1	[{"type":"message-appended","message":{"id":"entry_1a2cbdf081da6bf8f08f483c758","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"hello","state":"done"}],"timestamp":"2026-12-31T11:32:01.181Z","submissionId":"sub_1a2cbdf0810101cb785846b473e"}}]	[{"type":"input","submissionId":"sub_1a2cbdf0810101cb785846b473e","text":"hello","files":[],"signal":null}]
inst_1a2cbdf078be643bc004e83e585	2	[{"type":"message-started","messageId":"entry_1a2cbdf0832ebd36848ad1d0d42","submissionId":"sub_1a2cbdf0810101cb785846b473e","turnId":"turn_1a2cbdf083204d5e8072f6cebf1","timestamp":"2026-12-31T11:32:01.202Z"},{"type":"message-delta","messageId":"entry_1a2cbdf0832ebd36848ad1d0d42","kind":"text","delta":"w0 "}]	[{"type":"history","messages":[{"parts":[{"content":"hello","timestamp":"2026-12-31T11:32:01.189285Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T11:32:01.190241Z","instructions":null,"kind":"request","run_id":"01a2cbdf-081f-707d-840b-0fac66b8cf87","conversation_id":"conv_1a2cbdf078be643bc004e83e585","metadata":null,"state":"complete"}]}]
inst_1a2cbdf078be643bc004e83e585	3	[{"type":"message-delta","messageId":"entry_1a2cbdf0832ebd36848ad1d0d42","kind":"text","delta":"w1 w2 "},{"type":"message-completed","messageId":"entry_1a2cbdf0832ebd36848ad1d0d42","timestamp":"2026-12-31T11:32:01.208Z"},{"type":"submission-settled","submissionId":"sub_1a2cbdf0810101cb785846b473e","outcome":"completed","timestamp":"2026-12-31T11:32:01.213Z","answeredBySubmissionId":"sub_1a2cbdf0810101cb785846b473e"}]	[{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":3,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,1],{"parts":[{"content":"w0 w1 w2 ","id":null,"provider_name":null,"provider_details":null,"citations":null,"part_kind":"text"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":3,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T11:32:01.199666Z","request_timestamp":"2026-12-31T11:32:01.193662Z","duration":"PT0.010707S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20000/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"stop"},"provider_response_id":"chatcmpl-1","finish_reason":"stop","run_id":"01a2cbdf-081f-707d-840b-0fac66b8cf87","conversation_id":"conv_1a2cbdf078be643bc004e83e585","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]},{"type":"history","messages":[[0,2]]},{"type":"answered","output":"w0 w1 w2 "},{"type":"closed","forgetInput":false}]
inst_1a2cbdf084c4bb875ce2a3a8591	1	[{"type":"message-appended","message":{"id":"entry_1a2cbdf085941846b8c104e2bc3","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"tool=refund:{\\"amount\\":5}","state":"done"}],"timestamp":"2026-12-31T11:32:01.241Z","submissionId":"sub_1a2cbdf084baab2db914f3a5f7f"}}]	[{"type":"input","submissionId":"sub_1a2cbdf084baab2db914f3a5f7f","text":"tool=refund:{\\"amount\\":5}","files":[],"signal":null}]
inst_1a2cbdf084c4bb875ce2a3a8591	2	[{"type":"message-started","messageId":"entry_1a2cbdf086b0f31a21d95559e8b","submissionId":"sub_1a2cbdf084baab2db914f3a5f7f","turnId":"turn_1a2cbdf086b2ad698e74875cee1","timestamp":"2026-12-31T11:32:01.259Z"},{"type":"tool-input","messageId":"entry_1a2cbdf086b0f31a21d95559e8b","toolCallId":"call_1_0","toolName":"refund","input":{"amount":5},"timestamp":"2026-12-31T11:32:01.263Z"},{"type":"message-completed","messageId":"entry_1a2cbdf086b0f31a21d95559e8b","timestamp":"2026-12-31T11:32:01.263Z"}]	[{"type":"history","messages":[{"parts":[{"content":"tool=refund:{\\"amount\\":5}","timestamp":"2026-12-31T11:32:01.245933Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T11:32:01.246693Z","instructions":null,"kind":"request","run_id":"01a2cbdf-085a-7073-99b4-02a0f4b645b3","conversation_id":"conv_1a2cbdf084c4bb875ce2a3a8591","metadata":null,"state":"complete"}]},{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":0,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,1],{"parts":[{"tool_name":"refund","args":"{\\"amount\\":5}","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"id":null,"provider_name":null,"provider_details":null,"part_kind":"tool-call"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":0,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T11:32:01.256808Z","request_timestamp":"2026-12-31T11:32:01.249964Z","duration":"PT0.008679S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20000/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"tool_calls"},"provider_response_id":"chatcmpl-1","finish_reason":"tool_call","run_id":"01a2cbdf-085a-7073-99b4-02a0f4b645b3","conversation_id":"conv_1a2cbdf084c4bb875ce2a3a8591","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]}]
inst_1a2cbdf084c4bb875ce2a3a8591	3	[{"type":"data-part","messageId":"entry_1a2cbdf086b0f31a21d95559e8b","name":"approvals","data":[{"toolCallId":"call_1_0","toolName":"refund","kind":"approval","path":"/agents/shop/parked","submissionId":"sub_1a2cbdf084baab2db914f3a5f7f","askedAt":"2026-12-31T11:32:01.269Z","input":{"amount":5}}]}]	\N
inst_1a2cbdf0892056710def7c34f9d	1	[{"type":"message-appended","message":{"id":"entry_1a2cbdf089e8f349689d0bb7b9a","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"tokens=6 hold=3:1 tag=640f908156eb","state":"done"}],"timestamp":"2026-12-31T11:32:01.310Z","submissionId":"sub_1a2cbdf08908d471f465acd9dd9"}},{"type":"message-started","messageId":"entry_1a2cbdf08af1224c79f56fd45b4","submissionId":"sub_1a2cbdf08908d471f465acd9dd9","turnId":"turn_1a2cbdf08af3de14b58aca3f893","timestamp":"2026-12-31T11:32:01.327Z"},{"type":"message-delta","messageId":"entry_1a2cbdf08af1224c79f56fd45b4","kind":"text","delta":"w0 "}]	[{"type":"input","submissionId":"sub_1a2cbdf08908d471f465acd9dd9","text":"tokens=6 hold=3:1 tag=640f908156eb","files":[],"signal":null},{"type":"history","messages":[{"parts":[{"content":"tokens=6 hold=3:1 tag=640f908156eb","timestamp":"2026-12-31T11:32:01.314902Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T11:32:01.315511Z","instructions":null,"kind":"request","run_id":"01a2cbdf-089e-765c-8bd5-b1799489a982","conversation_id":"conv_1a2cbdf0892056710def7c34f9d","metadata":null,"state":"complete"}]}]
inst_1a2cbdf0892056710def7c34f9d	2	[{"type":"message-delta","messageId":"entry_1a2cbdf08af1224c79f56fd45b4","kind":"text","delta":"w1 w2 "}]	\N
\.
COPY public.flue_deliveries (id, url, payload, tries, due_at) FROM stdin;
\.
COPY public.flue_instances (uid, address_key, tenant, path, agent, parent_uid, created_at, active_at, initial_data, fence, admitted_seq, settled_seq, state_version, state, state_lock, state_lock_until) FROM stdin;
inst_1a2cbdf06d120cc91bdbdacd621	49c988815355f169a23ac1f8ce9ff8494e112c61	acme	/agents/shop/done	shop	\N	1798716720.851567	1798716721.159583	null	4	2	2	1	{"items":["tea"]}	\N	\N
inst_1a2cbdf078be643bc004e83e585	9d3601f27d8681e87e5c21fc22367103487d6e91	acme	/agents/shop/done/sub/branch/north	branch	inst_1a2cbdf06d120cc91bdbdacd621	1798716721.037972	1798716721.213089	{"item":"tea"}	2	1	1	0	\N	\N	\N
inst_1a2cbdf084c4bb875ce2a3a8591	26e1ffb2c7cbd6792d938e87a73978bc5d577c29	acme	/agents/shop/parked	shop	\N	1798716721.228532	1798716721.269238	null	2	1	0	0	\N	\N	\N
inst_1a2cbdf0892056710def7c34f9d	0789e583d2cc39a301397b580e22ca398cbd3ec6	acme	/agents/shop/cut	shop	\N	1798716721.298495	1798716721.38836	null	1	2	0	0	\N	\N	\N
\.
COPY public.flue_schedules (id, instance_uid, agent, callback, payload, every, cron, timezone, timeout, next_at, due_at, fence, worker_id, run_id, deadline, crashes, steps) FROM stdin;
sched_c0875bc17c5c3f940c6fcf57933ae873	inst_1a2cbdf06d120cc91bdbdacd621	shop	remind	"tea"	\N	\N	\N	1576800000	4102444800	4102444800	0	\N	\N	\N	0	{}
sched_1a2cbdf09383cb8119e73145010	inst_1a2cbdf084c4bb875ce2a3a8591	shop	remind	"now"	\N	\N	\N	1576800000	1798716721.466805	1798716721.466805	0	\N	\N	\N	0	{}
\.
COPY public.flue_schema_version (version_num) FROM stdin;
0001
\.
COPY public.flue_submissions (id, instance_uid, seq, tenant, agent, status, message, may_join, idempotency_key, digest, traceparent, parent_id, root_id, timeout, max_attempts, abort_grace, max_tokens, max_cost, admitted_at, ready_at, deadline, time_left, abort_requested, worker_id, resend_at, attempt_id, attempts, crashes, shared_crashes, isolate, first_batch, outcome, error, answered_by, settled_at, retried_by, requests, input_tokens, output_tokens, unpriced_requests, cost) FROM stdin;
sub_1a2cbdf06cda6822db09d104923	inst_1a2cbdf06d120cc91bdbdacd621	1	acme	shop	settled	{"body":"Gr\\u00fc\\u00dfe \\ud83c\\udf0d 'quoted' \\\\ back\\nslash \\u0000 tool=stock:{\\"item\\":\\"tea\\"}","files":[{"type":"file","id":"att_1a2cbdf06cd2499f01f87dd7b1e","mediaType":"image/png","size":12}]}	t	de5f2cbf4c10a0d146f2a671aac363e8640fefc469ad42ac25364f19e4bc194f	64eb5cc77e178ddbe94f0abc8729b7805a90189b84db4181d4def108d20d8dd9	\N	\N	\N	1576800000	10	\N	\N	\N	1798716720.851567	1798716720.851567	\N	\N	f	\N	\N	\N	1	0	0	f	1	completed	\N	sub_1a2cbdf06cda6822db09d104923	1798716721.084371	\N	2	20	3	2	0
sub_1a2cbdf07dd45b4c370dbee9cf1	inst_1a2cbdf06d120cc91bdbdacd621	2	acme	shop	settled	{"body":"fail=400","files":[]}	t	\N	\N	\N	\N	\N	1576800000	10	\N	\N	\N	1798716721.121447	1798716721.121447	\N	\N	f	\N	\N	\N	1	0	0	f	6	failed	{"name":"OperationFailedError","type":"operation_failed","message":"The reply failed: the model's provider answered HTTP 400.","details":"The worker's log has the cause under err_1a2cbdf0806e266fc3a67025f24.","meta":{"operation":"prompt","reason":"the model's provider answered HTTP 400"}}	\N	1798716721.159583	\N	0	0	0	0	0
sub_1a2cbdf0810101cb785846b473e	inst_1a2cbdf078be643bc004e83e585	1	acme	branch	settled	{"body":"hello","files":[]}	t	\N	\N	\N	\N	\N	3600	10	\N	\N	\N	1798716721.170007	1798716721.170007	\N	\N	f	\N	\N	\N	1	0	0	f	1	completed	\N	sub_1a2cbdf0810101cb785846b473e	1798716721.213089	\N	1	10	3	1	0
sub_1a2cbdf084baab2db914f3a5f7f	inst_1a2cbdf084c4bb875ce2a3a8591	1	acme	shop	waiting	{"body":"tool=refund:{\\"amount\\":5}","files":[]}	t	\N	\N	\N	\N	\N	1576800000	10	\N	\N	\N	1798716721.228532	1798716721.269238	\N	1576799999.9592938	f	\N	\N	\N	1	0	0	f	1	\N	\N	\N	\N	\N	1	10	0	1	0
sub_1a2cbdf08908d471f465acd9dd9	inst_1a2cbdf0892056710def7c34f9d	1	acme	shop	running	{"body":"tokens=6 hold=3:1 tag=640f908156eb","files":[]}	t	\N	\N	\N	\N	\N	1576800000	10	\N	\N	\N	1798716721.298495	1798716721.298495	3375516721.2984953	\N	f	wrk_1a2cbdf05254a8c36f837a65c71	\N	run_1a2cbdf089ac58ccf67881e00b1	1	0	0	f	1	\N	\N	\N	\N	\N	0	0	0	0	0
sub_1a2cbdf08eb09baaf17ee268dea	inst_1a2cbdf0892056710def7c34f9d	2	acme	shop	queued	{"body":"tokens=8","files":[]}	f	\N	\N	\N	\N	\N	1576800000	10	\N	\N	\N	1798716721.38836	\N	\N	\N	f	\N	\N	\N	0	0	0	f	\N	\N	\N	\N	\N	\N	0	0	0	0	0
\.
COPY public.flue_tenant_turns (tenant, served_at) FROM stdin;
\.
COPY public.flue_usage (tenant, day, agent, shard, requests, input_tokens, output_tokens, unpriced_requests, cost) FROM stdin;
acme	20818	shop	12	2	20	3	2	0
acme	20818	branch	2	1	10	3	1	0
\.
COPY public.flue_visits (address_key, client_id, instance_uid, seen_at) FROM stdin;
\.
COPY public.flue_waits (id, submission_id, instance_uid, tenant, kind, call, child_id, asked_at, expires_at, answer, due_at) FROM stdin;
wait_1a2cbdf087cee4b060233f9fd9b	sub_1a2cbdf084baab2db914f3a5f7f	inst_1a2cbdf084c4bb875ce2a3a8591	acme	approval	{"kind":"approval","id":"call_1_0","tool_name":"refund","input":{"amount":5},"starts":0,"metadata":null,"is_asked_again":false}	\N	1798716721.269238	\N	\N	\N
\.
COPY public.flue_workers (id, name, slots, agents, draining, started_at, alive_until) FROM stdin;
wrk_1a2cbdf05254a8c36f837a65c71	wrk_1a2cbdf05254a8c36f837a65c71@host	1000	["shop","branch","narrow","metered"]	f	1798716720.751149	1798716723.751149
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
