BEGIN TRANSACTION;
CREATE TABLE flue_api_keys (
	id TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	secret_hash TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	scope TEXT, 
	readonly BOOLEAN NOT NULL, 
	expires_at DOUBLE, 
	issuer_id TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(issuer_id) REFERENCES flue_api_keys (id) ON DELETE CASCADE
);
INSERT INTO "flue_api_keys" VALUES('key_1a2cbdf0d809cdfb5a5fa1f4f66','acme','607f373ced86bb0617f424e6df392fb194f285f309a9510e546f25e900ae2ab8',1.79871672256087470056e+09,NULL,0,NULL,NULL);
CREATE TABLE flue_attachments (
	instance_uid TEXT NOT NULL, 
	id TEXT NOT NULL, 
	media_type TEXT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (instance_uid, id), 
	FOREIGN KEY(instance_uid) REFERENCES flue_instances (uid) ON DELETE CASCADE
);
INSERT INTO "flue_attachments" VALUES('inst_1a2cbdf0da31e16fad58394aa64','att_1a2cbdf0da0eb087d1157ecf593','image/png',X'89504E470D0A1A0A00FF275C');
CREATE TABLE flue_attempts (
	submission_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	worker TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	first_batch BIGINT, 
	started_at DOUBLE NOT NULL, 
	ended_at DOUBLE, 
	reason TEXT, 
	PRIMARY KEY (submission_id, number), 
	FOREIGN KEY(submission_id) REFERENCES flue_submissions (id) ON DELETE CASCADE
);
INSERT INTO "flue_attempts" VALUES('sub_1a2cbdf0da0eab40b5bccfe66c7',1,'wrk_1a2cbdf0c1ebedc803ac825ed04@host','sub_1a2cbdf0da0eab40b5bccfe66c7.1',1,1.79871672263323473936e+09,1.79871672281485772129e+09,'completed');
INSERT INTO "flue_attempts" VALUES('sub_1a2cbdf0e9f828cbf0e60885f1c',1,'wrk_1a2cbdf0c1ebedc803ac825ed04@host','sub_1a2cbdf0e9f828cbf0e60885f1c.3',6,1.79871672285717368127e+09,1.79871672288432335852e+09,'operation_failed');
INSERT INTO "flue_attempts" VALUES('sub_1a2cbdf0eccc8832c8079580165',1,'wrk_1a2cbdf0c1ebedc803ac825ed04@host','sub_1a2cbdf0eccc8832c8079580165.1',1,1.79871672290265655512e+09,1.79871672293918704989e+09,'completed');
INSERT INTO "flue_attempts" VALUES('sub_1a2cbdf0f081b27a51abb1d369f',1,'wrk_1a2cbdf0c1ebedc803ac825ed04@host','sub_1a2cbdf0f081b27a51abb1d369f.1',1,1.79871672296128749845e+09,1.79871672299773716933e+09,'waiting');
INSERT INTO "flue_attempts" VALUES('sub_1a2cbdf0f598be82f8c4d4a8c96',1,'wrk_1a2cbdf0c1ebedc803ac825ed04@host','sub_1a2cbdf0f598be82f8c4d4a8c96.1',1,1.79871672304070186611e+09,NULL,NULL);
CREATE TABLE flue_batches (
	instance_uid TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	chunks TEXT, 
	notes TEXT, 
	PRIMARY KEY (instance_uid, number), 
	FOREIGN KEY(instance_uid) REFERENCES flue_instances (uid) ON DELETE CASCADE
);
INSERT INTO "flue_batches" VALUES('inst_1a2cbdf0da31e16fad58394aa64',1,'[{"type":"message-appended","message":{"id":"entry_1a2cbdf0dda30dea608126152ea","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"Gr\u00fc\u00dfe \ud83c\udf0d ''quoted'' \\ back\nslash \u0000 tool=stock:{\"item\":\"tea\"}","state":"done"},{"type":"file","id":"att_1a2cbdf0da0eb087d1157ecf593","mediaType":"image/png","size":12}],"timestamp":"2026-12-31T11:32:02.650Z","submissionId":"sub_1a2cbdf0da0eab40b5bccfe66c7"}}]','[{"type":"input","submissionId":"sub_1a2cbdf0da0eab40b5bccfe66c7","text":"Gr\u00fc\u00dfe \ud83c\udf0d ''quoted'' \\ back\nslash \u0000 tool=stock:{\"item\":\"tea\"}","files":[{"type":"file","id":"att_1a2cbdf0da0eb087d1157ecf593","mediaType":"image/png","size":12}],"signal":null}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbdf0da31e16fad58394aa64',2,'[{"type":"message-started","messageId":"entry_1a2cbdf0e2ab6e1b79f85bee250","submissionId":"sub_1a2cbdf0da0eab40b5bccfe66c7","turnId":"turn_1a2cbdf0e2a8e48a358155b44a0","timestamp":"2026-12-31T11:32:02.731Z"},{"type":"tool-input","messageId":"entry_1a2cbdf0e2ab6e1b79f85bee250","toolCallId":"call_1_0","toolName":"stock","input":{"item":"tea"},"timestamp":"2026-12-31T11:32:02.741Z"},{"type":"message-completed","messageId":"entry_1a2cbdf0e2ab6e1b79f85bee250","timestamp":"2026-12-31T11:32:02.741Z"}]','[{"type":"history","messages":[{"parts":[{"content":["Gr\u00fc\u00dfe \ud83c\udf0d ''quoted'' \\ back\nslash \u0000 tool=stock:{\"item\":\"tea\"}",{"data":"","media_type":"image/png","vendor_metadata":null,"kind":"binary","identifier":"att_1a2cbdf0da0eb087d1157ecf593"}],"timestamp":"2026-12-31T11:32:02.672915Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T11:32:02.674008Z","instructions":null,"kind":"request","run_id":"01a2cbdf-0de3-7687-9ea4-8d1b1d4db606","conversation_id":"conv_1a2cbdf0da31e16fad58394aa64","metadata":null,"state":"complete"}]},{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":0,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,1],{"parts":[{"tool_name":"stock","args":"{\"item\":\"tea\"}","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"id":null,"provider_name":null,"provider_details":null,"part_kind":"tool-call"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":0,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T11:32:02.723901Z","request_timestamp":"2026-12-31T11:32:02.683387Z","duration":"PT0.046766S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20000/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"tool_calls"},"provider_response_id":"chatcmpl-1","finish_reason":"tool_call","run_id":"01a2cbdf-0de3-7687-9ea4-8d1b1d4db606","conversation_id":"conv_1a2cbdf0da31e16fad58394aa64","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]},{"type":"started","toolCallId":"call_1_0","onInterrupt":"report"}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbdf0da31e16fad58394aa64',3,'[{"type":"tool-output","toolCallId":"call_1_0","durationMs":28,"timestamp":"2026-12-31T11:32:02.780Z","output":"stocked"}]','[{"type":"result","toolCallId":"call_1_0","parts":[{"tool_name":"stock","content":"stocked","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"metadata":null,"timestamp":"2026-12-31T11:32:02.779764Z","outcome":"success","retry":null,"answered_by":null,"part_kind":"tool-return"}]}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbdf0da31e16fad58394aa64',4,'[{"type":"message-started","messageId":"entry_1a2cbdf0e2ab6e1b79f85bee250","submissionId":"sub_1a2cbdf0da0eab40b5bccfe66c7","turnId":"turn_1a2cbdf0e73f0aedba508cae994","timestamp":"2026-12-31T11:32:02.803Z"},{"type":"message-delta","messageId":"entry_1a2cbdf0e2ab6e1b79f85bee250","kind":"text","delta":"w0 "}]','[{"type":"history","messages":[[0,2],{"parts":[{"tool_name":"stock","content":"stocked","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"metadata":null,"timestamp":"2026-12-31T11:32:02.779764Z","outcome":"success","retry":null,"answered_by":null,"part_kind":"tool-return"}],"timestamp":"2026-12-31T11:32:02.786758Z","instructions":null,"kind":"request","run_id":"01a2cbdf-0de3-7687-9ea4-8d1b1d4db606","conversation_id":"conv_1a2cbdf0da31e16fad58394aa64","metadata":null,"state":"complete"}]}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbdf0da31e16fad58394aa64',5,'[{"type":"message-delta","messageId":"entry_1a2cbdf0e2ab6e1b79f85bee250","kind":"text","delta":"w1 w2 "},{"type":"message-completed","messageId":"entry_1a2cbdf0e2ab6e1b79f85bee250","timestamp":"2026-12-31T11:32:02.808Z"},{"type":"submission-settled","submissionId":"sub_1a2cbdf0da0eab40b5bccfe66c7","outcome":"completed","timestamp":"2026-12-31T11:32:02.823Z","answeredBySubmissionId":"sub_1a2cbdf0da0eab40b5bccfe66c7"}]','[{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":3,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,3],{"parts":[{"content":"w0 w1 w2 ","id":null,"provider_name":null,"provider_details":null,"citations":null,"part_kind":"text"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":3,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T11:32:02.800846Z","request_timestamp":"2026-12-31T11:32:02.791861Z","duration":"PT0.013545S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20000/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"stop"},"provider_response_id":"chatcmpl-1","finish_reason":"stop","run_id":"01a2cbdf-0de3-7687-9ea4-8d1b1d4db606","conversation_id":"conv_1a2cbdf0da31e16fad58394aa64","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]},{"type":"history","messages":[[0,4]]},{"type":"answered","output":"w0 w1 w2 "},{"type":"closed","forgetInput":false}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbdf0da31e16fad58394aa64',6,'[{"type":"message-appended","message":{"id":"entry_1a2cbdf0eac9a0abcaf53f54094","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"fail=400","state":"done"}],"timestamp":"2026-12-31T11:32:02.860Z","submissionId":"sub_1a2cbdf0e9f828cbf0e60885f1c"}},{"type":"submission-settled","submissionId":"sub_1a2cbdf0e9f828cbf0e60885f1c","outcome":"failed","timestamp":"2026-12-31T11:32:02.884Z","error":{"name":"OperationFailedError","type":"operation_failed","message":"The reply failed: the model''s provider answered HTTP 400.","details":"The worker''s log has the cause under err_1a2cbdf0ec33f0545da723ab06c.","meta":{"operation":"prompt","reason":"the model''s provider answered HTTP 400"}}}]','[{"type":"input","submissionId":"sub_1a2cbdf0e9f828cbf0e60885f1c","text":"fail=400","files":[],"signal":null},{"type":"closed","forgetInput":true}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbdf0e4fafd8f058c13a77e9',1,'[{"type":"message-appended","message":{"id":"entry_1a2cbdf0eda2820cf5ccba0ebc8","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"hello","state":"done"}],"timestamp":"2026-12-31T11:32:02.906Z","submissionId":"sub_1a2cbdf0eccc8832c8079580165"}}]','[{"type":"input","submissionId":"sub_1a2cbdf0eccc8832c8079580165","text":"hello","files":[],"signal":null}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbdf0e4fafd8f058c13a77e9',2,'[{"type":"message-started","messageId":"entry_1a2cbdf0eedf2acc7f80de9dc00","submissionId":"sub_1a2cbdf0eccc8832c8079580165","turnId":"turn_1a2cbdf0eedb9361a345a6d7c19","timestamp":"2026-12-31T11:32:02.925Z"},{"type":"message-delta","messageId":"entry_1a2cbdf0eedf2acc7f80de9dc00","kind":"text","delta":"w0 "}]','[{"type":"history","messages":[{"parts":[{"content":"hello","timestamp":"2026-12-31T11:32:02.912422Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T11:32:02.912961Z","instructions":null,"kind":"request","run_id":"01a2cbdf-0edb-7378-a3d5-9a8f845600da","conversation_id":"conv_1a2cbdf0e4fafd8f058c13a77e9","metadata":null,"state":"complete"}]}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbdf0e4fafd8f058c13a77e9',3,'[{"type":"message-delta","messageId":"entry_1a2cbdf0eedf2acc7f80de9dc00","kind":"text","delta":"w1 w2 "},{"type":"message-completed","messageId":"entry_1a2cbdf0eedf2acc7f80de9dc00","timestamp":"2026-12-31T11:32:02.934Z"},{"type":"submission-settled","submissionId":"sub_1a2cbdf0eccc8832c8079580165","outcome":"completed","timestamp":"2026-12-31T11:32:02.940Z","answeredBySubmissionId":"sub_1a2cbdf0eccc8832c8079580165"}]','[{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":3,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,1],{"parts":[{"content":"w0 w1 w2 ","id":null,"provider_name":null,"provider_details":null,"citations":null,"part_kind":"text"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":3,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T11:32:02.922786Z","request_timestamp":"2026-12-31T11:32:02.916236Z","duration":"PT0.013608S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20000/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"stop"},"provider_response_id":"chatcmpl-1","finish_reason":"stop","run_id":"01a2cbdf-0edb-7378-a3d5-9a8f845600da","conversation_id":"conv_1a2cbdf0e4fafd8f058c13a77e9","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]},{"type":"history","messages":[[0,2]]},{"type":"answered","output":"w0 w1 w2 "},{"type":"closed","forgetInput":false}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbdf0f087db028e64dda4f7e',1,'[{"type":"message-appended","message":{"id":"entry_1a2cbdf0f18ab1b86229ba91fe1","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"tool=refund:{\"amount\":5}","state":"done"}],"timestamp":"2026-12-31T11:32:02.969Z","submissionId":"sub_1a2cbdf0f081b27a51abb1d369f"}}]','[{"type":"input","submissionId":"sub_1a2cbdf0f081b27a51abb1d369f","text":"tool=refund:{\"amount\":5}","files":[],"signal":null}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbdf0f087db028e64dda4f7e',2,'[{"type":"message-started","messageId":"entry_1a2cbdf0f2b63685d133cf12175","submissionId":"sub_1a2cbdf0f081b27a51abb1d369f","turnId":"turn_1a2cbdf0f2b6197646d546869c5","timestamp":"2026-12-31T11:32:02.987Z"},{"type":"tool-input","messageId":"entry_1a2cbdf0f2b63685d133cf12175","toolCallId":"call_1_0","toolName":"refund","input":{"amount":5},"timestamp":"2026-12-31T11:32:02.992Z"},{"type":"message-completed","messageId":"entry_1a2cbdf0f2b63685d133cf12175","timestamp":"2026-12-31T11:32:02.992Z"}]','[{"type":"history","messages":[{"parts":[{"content":"tool=refund:{\"amount\":5}","timestamp":"2026-12-31T11:32:02.974082Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T11:32:02.974637Z","instructions":null,"kind":"request","run_id":"01a2cbdf-0f19-751a-9ae0-909a6de7c3dd","conversation_id":"conv_1a2cbdf0f087db028e64dda4f7e","metadata":null,"state":"complete"}]},{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":0,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,1],{"parts":[{"tool_name":"refund","args":"{\"amount\":5}","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"id":null,"provider_name":null,"provider_details":null,"part_kind":"tool-call"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":0,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T11:32:02.985073Z","request_timestamp":"2026-12-31T11:32:02.978312Z","duration":"PT0.00839S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20000/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"tool_calls"},"provider_response_id":"chatcmpl-1","finish_reason":"tool_call","run_id":"01a2cbdf-0f19-751a-9ae0-909a6de7c3dd","conversation_id":"conv_1a2cbdf0f087db028e64dda4f7e","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbdf0f087db028e64dda4f7e',3,'[{"type":"data-part","messageId":"entry_1a2cbdf0f2b63685d133cf12175","name":"approvals","data":[{"toolCallId":"call_1_0","toolName":"refund","kind":"approval","path":"/agents/shop/parked","submissionId":"sub_1a2cbdf0f081b27a51abb1d369f","askedAt":"2026-12-31T11:32:02.997Z","input":{"amount":5}}]}]',NULL);
INSERT INTO "flue_batches" VALUES('inst_1a2cbdf0f5a1ec19bee20e20593',1,'[{"type":"message-appended","message":{"id":"entry_1a2cbdf0f63f5af9ca1570046f1","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"tokens=6 hold=3:1 tag=81f6dcc413bf","state":"done"}],"timestamp":"2026-12-31T11:32:03.043Z","submissionId":"sub_1a2cbdf0f598be82f8c4d4a8c96"}},{"type":"message-started","messageId":"entry_1a2cbdf0f716582295d8280559f","submissionId":"sub_1a2cbdf0f598be82f8c4d4a8c96","turnId":"turn_1a2cbdf0f714047e9ca2510735d","timestamp":"2026-12-31T11:32:03.057Z"},{"type":"message-delta","messageId":"entry_1a2cbdf0f716582295d8280559f","kind":"text","delta":"w0 "}]','[{"type":"input","submissionId":"sub_1a2cbdf0f598be82f8c4d4a8c96","text":"tokens=6 hold=3:1 tag=81f6dcc413bf","files":[],"signal":null},{"type":"history","messages":[{"parts":[{"content":"tokens=6 hold=3:1 tag=81f6dcc413bf","timestamp":"2026-12-31T11:32:03.047304Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T11:32:03.047860Z","instructions":null,"kind":"request","run_id":"01a2cbdf-0f63-7405-8956-196c29586ae9","conversation_id":"conv_1a2cbdf0f5a1ec19bee20e20593","metadata":null,"state":"complete"}]}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbdf0f5a1ec19bee20e20593',2,'[{"type":"message-delta","messageId":"entry_1a2cbdf0f716582295d8280559f","kind":"text","delta":"w1 w2 "}]',NULL);
CREATE TABLE flue_deliveries (
	id TEXT NOT NULL, 
	url TEXT NOT NULL, 
	payload TEXT NOT NULL, 
	tries INTEGER NOT NULL, 
	due_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE flue_instances (
	uid TEXT NOT NULL, 
	address_key TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	path TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	parent_uid TEXT, 
	created_at DOUBLE NOT NULL, 
	active_at DOUBLE NOT NULL, 
	initial_data TEXT NOT NULL, 
	fence BIGINT NOT NULL, 
	admitted_seq BIGINT NOT NULL, 
	settled_seq BIGINT NOT NULL, 
	state_version BIGINT NOT NULL, 
	state TEXT, 
	state_lock TEXT, 
	state_lock_until DOUBLE, 
	PRIMARY KEY (uid), 
	FOREIGN KEY(parent_uid) REFERENCES flue_instances (uid) ON DELETE CASCADE
);
INSERT INTO "flue_instances" VALUES('inst_1a2cbdf0da31e16fad58394aa64','49c988815355f169a23ac1f8ce9ff8494e112c61','acme','/agents/shop/done','shop',NULL,1.79871672259749937057e+09,1.79871672288432335852e+09,'null',4,2,2,1,'{"items":["tea"]}',NULL,NULL);
INSERT INTO "flue_instances" VALUES('inst_1a2cbdf0e4fafd8f058c13a77e9','9d3601f27d8681e87e5c21fc22367103487d6e91','acme','/agents/shop/done/sub/branch/north','branch','inst_1a2cbdf0da31e16fad58394aa64',1.79871672276992583278e+09,1.79871672293918704989e+09,'{"item":"tea"}',2,1,1,0,NULL,NULL,NULL);
INSERT INTO "flue_instances" VALUES('inst_1a2cbdf0f087db028e64dda4f7e','26e1ffb2c7cbd6792d938e87a73978bc5d577c29','acme','/agents/shop/parked','shop',NULL,1.79871672295269846913e+09,1.79871672299773716933e+09,'null',2,1,0,0,NULL,NULL,NULL);
INSERT INTO "flue_instances" VALUES('inst_1a2cbdf0f5a1ec19bee20e20593','0789e583d2cc39a301397b580e22ca398cbd3ec6','acme','/agents/shop/cut','shop',NULL,1.79871672303423881531e+09,1.79871672311898756022e+09,'null',1,2,0,0,NULL,NULL,NULL);
CREATE TABLE flue_schedules (
	id TEXT NOT NULL, 
	instance_uid TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	callback TEXT NOT NULL, 
	payload TEXT NOT NULL, 
	every DOUBLE, 
	cron TEXT, 
	timezone TEXT, 
	timeout DOUBLE NOT NULL, 
	next_at DOUBLE NOT NULL, 
	due_at DOUBLE NOT NULL, 
	fence BIGINT NOT NULL, 
	worker_id TEXT, 
	run_id TEXT, 
	deadline DOUBLE, 
	crashes INTEGER NOT NULL, 
	steps TEXT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(instance_uid) REFERENCES flue_instances (uid) ON DELETE CASCADE
);
INSERT INTO "flue_schedules" VALUES('sched_7e9505e37bfbbf2c4d94decf55c75263','inst_1a2cbdf0da31e16fad58394aa64','shop','remind','"tea"',NULL,NULL,NULL,1576800000.0,4102444800.0,4102444800.0,0,NULL,NULL,NULL,0,'{}');
INSERT INTO "flue_schedules" VALUES('sched_1a2cbdf0ff81a451d4294e4f94d','inst_1a2cbdf0f087db028e64dda4f7e','shop','remind','"now"',NULL,NULL,NULL,1576800000.0,1.79871672319330167767e+09,1.79871672319330167767e+09,0,NULL,NULL,NULL,0,'{}');
CREATE TABLE flue_schema_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT flue_schema_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "flue_schema_version" VALUES('0001');
CREATE TABLE flue_submissions (
	id TEXT NOT NULL, 
	instance_uid TEXT NOT NULL, 
	seq BIGINT NOT NULL, 
	tenant TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	status TEXT NOT NULL, 
	message TEXT NOT NULL, 
	may_join BOOLEAN NOT NULL, 
	idempotency_key TEXT, 
	digest TEXT, 
	traceparent TEXT, 
	parent_id TEXT, 
	root_id TEXT, 
	timeout DOUBLE NOT NULL, 
	max_attempts INTEGER NOT NULL, 
	abort_grace DOUBLE, 
	max_tokens BIGINT, 
	max_cost DOUBLE, 
	admitted_at DOUBLE NOT NULL, 
	ready_at DOUBLE, 
	deadline DOUBLE, 
	time_left DOUBLE, 
	abort_requested BOOLEAN NOT NULL, 
	worker_id TEXT, 
	resend_at DOUBLE, 
	attempt_id TEXT, 
	attempts INTEGER NOT NULL, 
	crashes INTEGER NOT NULL, 
	shared_crashes INTEGER NOT NULL, 
	isolate BOOLEAN NOT NULL, 
	first_batch BIGINT, 
	outcome TEXT, 
	error TEXT, 
	answered_by TEXT, 
	settled_at DOUBLE, 
	retried_by TEXT, 
	requests BIGINT DEFAULT 0 NOT NULL, 
	input_tokens BIGINT DEFAULT 0 NOT NULL, 
	output_tokens BIGINT DEFAULT 0 NOT NULL, 
	unpriced_requests BIGINT DEFAULT 0 NOT NULL, 
	cost DOUBLE DEFAULT 0 NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(instance_uid) REFERENCES flue_instances (uid) ON DELETE CASCADE
);
INSERT INTO "flue_submissions" VALUES('sub_1a2cbdf0da0eab40b5bccfe66c7','inst_1a2cbdf0da31e16fad58394aa64',1,'acme','shop','settled','{"body":"Gr\u00fc\u00dfe \ud83c\udf0d ''quoted'' \\ back\nslash \u0000 tool=stock:{\"item\":\"tea\"}","files":[{"type":"file","id":"att_1a2cbdf0da0eb087d1157ecf593","mediaType":"image/png","size":12}]}',1,'de5f2cbf4c10a0d146f2a671aac363e8640fefc469ad42ac25364f19e4bc194f','64eb5cc77e178ddbe94f0abc8729b7805a90189b84db4181d4def108d20d8dd9',NULL,NULL,NULL,1576800000.0,10,NULL,NULL,NULL,1.79871672259755444522e+09,1.79871672259755444522e+09,NULL,NULL,0,NULL,NULL,NULL,1,0,0,0,1,'completed',NULL,'sub_1a2cbdf0da0eab40b5bccfe66c7',1.79871672281485772129e+09,NULL,2,20,3,2,0.0);
INSERT INTO "flue_submissions" VALUES('sub_1a2cbdf0e9f828cbf0e60885f1c','inst_1a2cbdf0da31e16fad58394aa64',2,'acme','shop','settled','{"body":"fail=400","files":[]}',1,NULL,NULL,NULL,NULL,NULL,1576800000.0,10,NULL,NULL,NULL,1.79871672284801268574e+09,1.79871672284801268574e+09,NULL,NULL,0,NULL,NULL,NULL,1,0,0,0,6,'failed','{"name":"OperationFailedError","type":"operation_failed","message":"The reply failed: the model''s provider answered HTTP 400.","details":"The worker''s log has the cause under err_1a2cbdf0ec33f0545da723ab06c.","meta":{"operation":"prompt","reason":"the model''s provider answered HTTP 400"}}',NULL,1.79871672288432335852e+09,NULL,0,0,0,0,0.0);
INSERT INTO "flue_submissions" VALUES('sub_1a2cbdf0eccc8832c8079580165','inst_1a2cbdf0e4fafd8f058c13a77e9',1,'acme','branch','settled','{"body":"hello","files":[]}',1,NULL,NULL,NULL,NULL,NULL,3600.0,10,NULL,NULL,NULL,1.7987167228929834366e+09,1.7987167228929834366e+09,NULL,NULL,0,NULL,NULL,NULL,1,0,0,0,1,'completed',NULL,'sub_1a2cbdf0eccc8832c8079580165',1.79871672293918704989e+09,NULL,1,10,3,1,0.0);
INSERT INTO "flue_submissions" VALUES('sub_1a2cbdf0f081b27a51abb1d369f','inst_1a2cbdf0f087db028e64dda4f7e',1,'acme','shop','waiting','{"body":"tool=refund:{\"amount\":5}","files":[]}',1,NULL,NULL,NULL,NULL,NULL,1576800000.0,10,NULL,NULL,NULL,1.79871672295274806019e+09,1.79871672299773716933e+09,NULL,1.57679999995501112942e+09,0,NULL,NULL,NULL,1,0,0,0,1,NULL,NULL,NULL,NULL,NULL,1,10,0,1,0.0);
INSERT INTO "flue_submissions" VALUES('sub_1a2cbdf0f598be82f8c4d4a8c96','inst_1a2cbdf0f5a1ec19bee20e20593',1,'acme','shop','running','{"body":"tokens=6 hold=3:1 tag=81f6dcc413bf","files":[]}',1,NULL,NULL,NULL,NULL,NULL,1576800000.0,10,NULL,NULL,NULL,1.79871672303428316113e+09,1.79871672303428316113e+09,3.37551672303428316112e+09,NULL,0,'wrk_1a2cbdf0c1ebedc803ac825ed04',NULL,'run_1a2cbdf0f60ca212eabb23ce989',1,0,0,0,1,NULL,NULL,NULL,NULL,NULL,0,0,0,0,0.0);
INSERT INTO "flue_submissions" VALUES('sub_1a2cbdf0faeabf986ca2afef86e','inst_1a2cbdf0f5a1ec19bee20e20593',2,'acme','shop','queued','{"body":"tokens=8","files":[]}',0,NULL,NULL,NULL,NULL,NULL,1576800000.0,10,NULL,NULL,NULL,1.79871672311898756022e+09,NULL,NULL,NULL,0,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,0.0);
CREATE TABLE flue_tenant_turns (
	tenant TEXT NOT NULL, 
	served_at DOUBLE NOT NULL, 
	PRIMARY KEY (tenant)
);
CREATE TABLE flue_usage (
	tenant TEXT NOT NULL, 
	day INTEGER NOT NULL, 
	agent TEXT NOT NULL, 
	shard INTEGER NOT NULL, 
	requests BIGINT DEFAULT 0 NOT NULL, 
	input_tokens BIGINT DEFAULT 0 NOT NULL, 
	output_tokens BIGINT DEFAULT 0 NOT NULL, 
	unpriced_requests BIGINT DEFAULT 0 NOT NULL, 
	cost DOUBLE DEFAULT 0 NOT NULL, 
	PRIMARY KEY (tenant, day, agent, shard)
);
INSERT INTO "flue_usage" VALUES('acme',20818,'shop',13,2,20,3,2,0.0);
INSERT INTO "flue_usage" VALUES('acme',20818,'branch',1,1,10,3,1,0.0);
CREATE TABLE flue_visits (
	address_key TEXT NOT NULL, 
	client_id TEXT NOT NULL, 
	instance_uid TEXT, 
	seen_at DOUBLE NOT NULL, 
	PRIMARY KEY (address_key, client_id), 
	FOREIGN KEY(instance_uid) REFERENCES flue_instances (uid) ON DELETE SET NULL
);
CREATE TABLE flue_waits (
	id TEXT NOT NULL, 
	submission_id TEXT NOT NULL, 
	instance_uid TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	call TEXT NOT NULL, 
	child_id TEXT, 
	asked_at DOUBLE NOT NULL, 
	expires_at DOUBLE, 
	answer TEXT, 
	due_at DOUBLE, 
	PRIMARY KEY (id), 
	FOREIGN KEY(submission_id) REFERENCES flue_submissions (id) ON DELETE CASCADE
);
INSERT INTO "flue_waits" VALUES('wait_1a2cbdf0f3a63c4c700c1ad2251','sub_1a2cbdf0f081b27a51abb1d369f','inst_1a2cbdf0f087db028e64dda4f7e','acme','approval','{"kind":"approval","id":"call_1_0","tool_name":"refund","input":{"amount":5},"starts":0,"metadata":null,"is_asked_again":false}',NULL,1.79871672299773716933e+09,NULL,NULL,NULL);
CREATE TABLE flue_workers (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	slots INTEGER NOT NULL, 
	agents TEXT NOT NULL, 
	draining BOOLEAN NOT NULL, 
	started_at DOUBLE NOT NULL, 
	alive_until DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "flue_workers" VALUES('wrk_1a2cbdf0c1ebedc803ac825ed04','wrk_1a2cbdf0c1ebedc803ac825ed04@host',1000,'["shop","branch","narrow","metered"]',0,1.79871672251870727545e+09,1.79871672551871681212e+09);
CREATE INDEX flue_api_keys_expiry ON flue_api_keys (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX flue_api_keys_issuer ON flue_api_keys (issuer_id) WHERE issuer_id IS NOT NULL;
CREATE UNIQUE INDEX flue_api_keys_secret ON flue_api_keys (secret_hash);
CREATE INDEX flue_deliveries_due ON flue_deliveries (due_at);
CREATE UNIQUE INDEX flue_instances_address ON flue_instances (address_key);
CREATE INDEX flue_instances_children ON flue_instances (parent_uid, created_at) WHERE parent_uid IS NOT NULL;
CREATE INDEX flue_instances_tenant ON flue_instances (tenant, uid);
CREATE INDEX flue_schedules_due ON flue_schedules (due_at);
CREATE INDEX flue_schedules_instance ON flue_schedules (instance_uid);
CREATE INDEX flue_submissions_all_failed ON flue_submissions (id) WHERE outcome = 'failed';
CREATE INDEX flue_submissions_deadline ON flue_submissions (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX flue_submissions_failed ON flue_submissions (tenant, id) WHERE outcome = 'failed';
CREATE UNIQUE INDEX flue_submissions_idempotency ON flue_submissions (idempotency_key, instance_uid) WHERE idempotency_key IS NOT NULL;
CREATE UNIQUE INDEX flue_submissions_one_head ON flue_submissions (instance_uid) WHERE status IN ('ready', 'running', 'waiting');
CREATE UNIQUE INDEX flue_submissions_order ON flue_submissions (instance_uid, seq);
CREATE INDEX flue_submissions_queued ON flue_submissions (tenant) WHERE status = 'queued';
CREATE INDEX flue_submissions_ready ON flue_submissions (tenant, agent, ready_at) WHERE status = 'ready';
CREATE INDEX flue_submissions_resend ON flue_submissions (resend_at) WHERE resend_at IS NOT NULL;
CREATE INDEX flue_submissions_running ON flue_submissions (worker_id, tenant, agent) WHERE status = 'running';
CREATE INDEX flue_submissions_tenant ON flue_submissions (tenant, id);
CREATE INDEX flue_submissions_tree ON flue_submissions (root_id) WHERE root_id IS NOT NULL;
CREATE INDEX flue_submissions_waiting ON flue_submissions (tenant, id) WHERE status = 'waiting';
CREATE INDEX flue_visits_instance ON flue_visits (instance_uid, seen_at);
CREATE INDEX flue_waits_child ON flue_waits (child_id) WHERE child_id IS NOT NULL;
CREATE INDEX flue_waits_due ON flue_waits (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX flue_waits_instance ON flue_waits (instance_uid);
CREATE INDEX flue_waits_open ON flue_waits (tenant, id) WHERE answer IS NULL;
CREATE INDEX flue_waits_submission ON flue_waits (submission_id);
COMMIT;
