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
INSERT INTO "flue_api_keys" VALUES('key_1a2cbb7863d2341ce3577fed34e','acme','afef7318e50eade6e7a684c711c242072fd52c4c69ba7000796f1c1d3abb6fb4',1.79871413203467130654e+09,NULL,0,NULL,NULL);
CREATE TABLE flue_attachments (
	instance_uid TEXT NOT NULL, 
	id TEXT NOT NULL, 
	media_type TEXT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (instance_uid, id), 
	FOREIGN KEY(instance_uid) REFERENCES flue_instances (uid) ON DELETE CASCADE
);
INSERT INTO "flue_attachments" VALUES('inst_1a2cbb786ac7199bfe459107109','att_1a2cbb78698c480788f0213d944','image/png',X'89504E470D0A1A0A00FF275C');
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
INSERT INTO "flue_attempts" VALUES('sub_1a2cbb786997195df1096af6c23',1,'wrk_1a2cbb77f494f0f60387260579d@host','sub_1a2cbb786997195df1096af6c23.1',1,1.79871413232031774525e+09,1.79871413363438653948e+09,'completed');
INSERT INTO "flue_attempts" VALUES('sub_1a2cbb78cecaf3af390398fca95',1,'wrk_1a2cbb77f494f0f60387260579d@host','sub_1a2cbb78cecaf3af390398fca95.3',8,1.79871413379361701004e+09,1.79871413392434859272e+09,'operation_failed');
INSERT INTO "flue_attempts" VALUES('sub_1a2cbb78dc07ede518860e23382',1,'wrk_1a2cbb77f494f0f60387260579d@host','sub_1a2cbb78dc07ede518860e23382.1',1,1.79871413397084808352e+09,1.79871413422597050671e+09,'completed');
INSERT INTO "flue_attempts" VALUES('sub_1a2cbb78f0b7900f2b8fb350bc4',1,'wrk_1a2cbb77f494f0f60387260579d@host','sub_1a2cbb78f0b7900f2b8fb350bc4.1',1,1.79871413431413173676e+09,1.7987141345958783627e+09,'waiting');
INSERT INTO "flue_attempts" VALUES('sub_1a2cbb7909132af7bbc53d168b7',1,'wrk_1a2cbb77f494f0f60387260579d@host','sub_1a2cbb7909132af7bbc53d168b7.1',1,1.7987141347153670788e+09,NULL,NULL);
CREATE TABLE flue_batches (
	instance_uid TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	chunks TEXT, 
	notes TEXT, 
	PRIMARY KEY (instance_uid, number), 
	FOREIGN KEY(instance_uid) REFERENCES flue_instances (uid) ON DELETE CASCADE
);
INSERT INTO "flue_batches" VALUES('inst_1a2cbb786ac7199bfe459107109',1,'[{"type":"message-appended","message":{"id":"entry_1a2cbb787b3059c6717114db2c5","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"Gr\u00fc\u00dfe \ud83c\udf0d ''quoted'' \\ back\nslash \u0000 tool=stock:{\"item\":\"tea\"}","state":"done"},{"type":"file","id":"att_1a2cbb78698c480788f0213d944","mediaType":"image/png","size":12}],"timestamp":"2026-12-31T10:48:52.403Z","submissionId":"sub_1a2cbb786997195df1096af6c23"}}]','[{"type":"input","submissionId":"sub_1a2cbb786997195df1096af6c23","text":"Gr\u00fc\u00dfe \ud83c\udf0d ''quoted'' \\ back\nslash \u0000 tool=stock:{\"item\":\"tea\"}","files":[{"type":"file","id":"att_1a2cbb78698c480788f0213d944","mediaType":"image/png","size":12}],"signal":null}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb786ac7199bfe459107109',2,'[{"type":"message-started","messageId":"entry_1a2cbb78a2ba46ac04a7434751d","submissionId":"sub_1a2cbb786997195df1096af6c23","turnId":"turn_1a2cbb78a2bc595e8e624e99ecc","timestamp":"2026-12-31T10:48:53.035Z"}]','[{"type":"history","messages":[{"parts":[{"content":["Gr\u00fc\u00dfe \ud83c\udf0d ''quoted'' \\ back\nslash \u0000 tool=stock:{\"item\":\"tea\"}",{"data":"","media_type":"image/png","vendor_metadata":null,"kind":"binary","identifier":"att_1a2cbb78698c480788f0213d944"}],"timestamp":"2026-12-31T10:48:52.512565Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T10:48:52.513278Z","instructions":null,"kind":"request","run_id":"01a2cbb7-87c5-75b2-8c65-7af0c80d040b","conversation_id":"conv_1a2cbb786ac7199bfe459107109","metadata":null,"state":"complete"}]}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb786ac7199bfe459107109',3,'[{"type":"tool-input","messageId":"entry_1a2cbb78a2ba46ac04a7434751d","toolCallId":"call_1_0","toolName":"stock","input":{"item":"tea"},"timestamp":"2026-12-31T10:48:53.210Z"},{"type":"message-completed","messageId":"entry_1a2cbb78a2ba46ac04a7434751d","timestamp":"2026-12-31T10:48:53.210Z"}]','[{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":0,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,1],{"parts":[{"tool_name":"stock","args":"{\"item\":\"tea\"}","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"id":null,"provider_name":null,"provider_details":null,"part_kind":"tool-call"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":0,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T10:48:52.711729Z","request_timestamp":"2026-12-31T10:48:52.563097Z","duration":"PT0.271992S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20400/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"tool_calls"},"provider_response_id":"chatcmpl-1","finish_reason":"tool_call","run_id":"01a2cbb7-87c5-75b2-8c65-7af0c80d040b","conversation_id":"conv_1a2cbb786ac7199bfe459107109","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]},{"type":"started","toolCallId":"call_1_0","onInterrupt":"report"}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb786ac7199bfe459107109',4,'[{"type":"tool-output","toolCallId":"call_1_0","durationMs":188,"timestamp":"2026-12-31T10:48:53.419Z","output":"stocked"}]','[{"type":"result","toolCallId":"call_1_0","parts":[{"tool_name":"stock","content":"stocked","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"metadata":null,"timestamp":"2026-12-31T10:48:53.419241Z","outcome":"success","retry":null,"answered_by":null,"part_kind":"tool-return"}]}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb786ac7199bfe459107109',5,'[{"type":"message-started","messageId":"entry_1a2cbb78a2ba46ac04a7434751d","submissionId":"sub_1a2cbb786997195df1096af6c23","turnId":"turn_1a2cbb78be3e9f6f42d56831223","timestamp":"2026-12-31T10:48:53.475Z"},{"type":"message-delta","messageId":"entry_1a2cbb78a2ba46ac04a7434751d","kind":"text","delta":"w0 "}]','[{"type":"history","messages":[[0,2],{"parts":[{"tool_name":"stock","content":"stocked","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"metadata":null,"timestamp":"2026-12-31T10:48:53.419241Z","outcome":"success","retry":null,"answered_by":null,"part_kind":"tool-return"}],"timestamp":"2026-12-31T10:48:53.436292Z","instructions":null,"kind":"request","run_id":"01a2cbb7-87c5-75b2-8c65-7af0c80d040b","conversation_id":"conv_1a2cbb786ac7199bfe459107109","metadata":null,"state":"complete"}]}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb786ac7199bfe459107109',6,'[{"type":"message-delta","messageId":"entry_1a2cbb78a2ba46ac04a7434751d","kind":"text","delta":"w1 w2 "}]',NULL);
INSERT INTO "flue_batches" VALUES('inst_1a2cbb786ac7199bfe459107109',7,'[{"type":"message-completed","messageId":"entry_1a2cbb78a2ba46ac04a7434751d","timestamp":"2026-12-31T10:48:53.600Z"},{"type":"submission-settled","submissionId":"sub_1a2cbb786997195df1096af6c23","outcome":"completed","timestamp":"2026-12-31T10:48:53.645Z","answeredBySubmissionId":"sub_1a2cbb786997195df1096af6c23"}]','[{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":3,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,3],{"parts":[{"content":"w0 w1 w2 ","id":null,"provider_name":null,"provider_details":null,"citations":null,"part_kind":"text"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":3,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T10:48:53.473648Z","request_timestamp":"2026-12-31T10:48:53.450905Z","duration":"PT0.143004S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20400/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"stop"},"provider_response_id":"chatcmpl-1","finish_reason":"stop","run_id":"01a2cbb7-87c5-75b2-8c65-7af0c80d040b","conversation_id":"conv_1a2cbb786ac7199bfe459107109","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]},{"type":"history","messages":[[0,4]]},{"type":"answered","output":"w0 w1 w2 "},{"type":"closed","forgetInput":false}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb786ac7199bfe459107109',8,'[{"type":"message-appended","message":{"id":"entry_1a2cbb78d235ee81bee45c3fe93","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"fail=400","state":"done"}],"timestamp":"2026-12-31T10:48:53.795Z","submissionId":"sub_1a2cbb78cecaf3af390398fca95"}}]','[{"type":"input","submissionId":"sub_1a2cbb78cecaf3af390398fca95","text":"fail=400","files":[],"signal":null}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb786ac7199bfe459107109',9,'[{"type":"submission-settled","submissionId":"sub_1a2cbb78cecaf3af390398fca95","outcome":"failed","timestamp":"2026-12-31T10:48:53.924Z","error":{"name":"OperationFailedError","type":"operation_failed","message":"The reply failed: the model''s provider answered HTTP 400.","details":"The worker''s log has the cause under err_1a2cbb78d9403ecc41fb679cc78.","meta":{"operation":"prompt","reason":"the model''s provider answered HTTP 400"}}}]','[{"type":"closed","forgetInput":true}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb78b51ee5adc03ddc46e99',1,'[{"type":"message-appended","message":{"id":"entry_1a2cbb78de4d58913e15b32e772","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"hello","state":"done"}],"timestamp":"2026-12-31T10:48:53.988Z","submissionId":"sub_1a2cbb78dc07ede518860e23382"}}]','[{"type":"input","submissionId":"sub_1a2cbb78dc07ede518860e23382","text":"hello","files":[],"signal":null}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb78b51ee5adc03ddc46e99',2,'[{"type":"message-started","messageId":"entry_1a2cbb78e2d73bc4a6cbb983516","submissionId":"sub_1a2cbb78dc07ede518860e23382","turnId":"turn_1a2cbb78e2de641391570201b5f","timestamp":"2026-12-31T10:48:54.061Z"},{"type":"message-delta","messageId":"entry_1a2cbb78e2d73bc4a6cbb983516","kind":"text","delta":"w0 "}]','[{"type":"history","messages":[{"parts":[{"content":"hello","timestamp":"2026-12-31T10:48:54.008319Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T10:48:54.008737Z","instructions":null,"kind":"request","run_id":"01a2cbb7-8de5-74a7-bfc1-3d74e1646dde","conversation_id":"conv_1a2cbb78b51ee5adc03ddc46e99","metadata":null,"state":"complete"}]}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb78b51ee5adc03ddc46e99',3,'[{"type":"message-delta","messageId":"entry_1a2cbb78e2d73bc4a6cbb983516","kind":"text","delta":"w1 w2 "}]',NULL);
INSERT INTO "flue_batches" VALUES('inst_1a2cbb78b51ee5adc03ddc46e99',4,'[{"type":"message-completed","messageId":"entry_1a2cbb78e2d73bc4a6cbb983516","timestamp":"2026-12-31T10:48:54.219Z"},{"type":"submission-settled","submissionId":"sub_1a2cbb78dc07ede518860e23382","outcome":"completed","timestamp":"2026-12-31T10:48:54.226Z","answeredBySubmissionId":"sub_1a2cbb78dc07ede518860e23382"}]','[{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":3,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,1],{"parts":[{"content":"w0 w1 w2 ","id":null,"provider_name":null,"provider_details":null,"citations":null,"part_kind":"text"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":3,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T10:48:54.060090Z","request_timestamp":"2026-12-31T10:48:54.027869Z","duration":"PT0.161938S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20400/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"stop"},"provider_response_id":"chatcmpl-1","finish_reason":"stop","run_id":"01a2cbb7-8de5-74a7-bfc1-3d74e1646dde","conversation_id":"conv_1a2cbb78b51ee5adc03ddc46e99","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]},{"type":"history","messages":[[0,2]]},{"type":"answered","output":"w0 w1 w2 "},{"type":"closed","forgetInput":false}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb78f0d0885740a8494559b',1,'[{"type":"message-appended","message":{"id":"entry_1a2cbb78f3c074682067455b2f5","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"tool=refund:{\"amount\":5}","state":"done"}],"timestamp":"2026-12-31T10:48:54.332Z","submissionId":"sub_1a2cbb78f0b7900f2b8fb350bc4"}}]','[{"type":"input","submissionId":"sub_1a2cbb78f0b7900f2b8fb350bc4","text":"tool=refund:{\"amount\":5}","files":[],"signal":null}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb78f0d0885740a8494559b',2,'[{"type":"message-started","messageId":"entry_1a2cbb78faa0d01fc32b4cbf744","submissionId":"sub_1a2cbb78f0b7900f2b8fb350bc4","turnId":"turn_1a2cbb78faac867c69752a970df","timestamp":"2026-12-31T10:48:54.442Z"}]','[{"type":"history","messages":[{"parts":[{"content":"tool=refund:{\"amount\":5}","timestamp":"2026-12-31T10:48:54.345138Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T10:48:54.345493Z","instructions":null,"kind":"request","run_id":"01a2cbb7-8f3c-7214-91de-fc941d22a7a1","conversation_id":"conv_1a2cbb78f0d0885740a8494559b","metadata":null,"state":"complete"}]}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb78f0d0885740a8494559b',3,'[{"type":"tool-input","messageId":"entry_1a2cbb78faa0d01fc32b4cbf744","toolCallId":"call_1_0","toolName":"refund","input":{"amount":5},"timestamp":"2026-12-31T10:48:54.561Z"},{"type":"message-completed","messageId":"entry_1a2cbb78faa0d01fc32b4cbf744","timestamp":"2026-12-31T10:48:54.561Z"}]','[{"type":"usage","model":"scripted","usage":{"requests":1,"input_tokens":10,"output_tokens":0,"cost":0.0,"unpriced_requests":1}},{"type":"history","messages":[[0,1],{"parts":[{"tool_name":"refund","args":"{\"amount\":5}","tool_call_id":"call_1_0","tool_kind":null,"ui_visibility":null,"id":null,"provider_name":null,"provider_details":null,"part_kind":"tool-call"}],"usage":{"input_tokens":10,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":0,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"scripted","model_id":"openai:scripted","timestamp":"2026-12-31T10:48:54.433254Z","request_timestamp":"2026-12-31T10:48:54.404090Z","duration":"PT0.133301S","kind":"response","provider_name":"openai","provider_url":"http://127.0.0.1:20400/v1/","pricing_provider":null,"canonical_system":"openai","provider_details":{"timestamp":"1970-01-01T00:00:01Z","finish_reason":"tool_calls"},"provider_response_id":"chatcmpl-1","finish_reason":"tool_call","run_id":"01a2cbb7-8f3c-7214-91de-fc941d22a7a1","conversation_id":"conv_1a2cbb78f0d0885740a8494559b","metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"}]}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb78f0d0885740a8494559b',4,'[{"type":"data-part","messageId":"entry_1a2cbb78faa0d01fc32b4cbf744","name":"approvals","data":[{"toolCallId":"call_1_0","toolName":"refund","kind":"approval","path":"/agents/shop/parked","submissionId":"sub_1a2cbb78f0b7900f2b8fb350bc4","askedAt":"2026-12-31T10:48:54.595Z","input":{"amount":5}}]}]',NULL);
INSERT INTO "flue_batches" VALUES('inst_1a2cbb79092886328dbb88e81f1',1,'[{"type":"message-appended","message":{"id":"entry_1a2cbb790c60729f41893c388f6","role":"user","purpose":"user","display":"visible","parts":[{"type":"text","text":"tokens=6 hold=3:1 tag=b069bbcd9b5b","state":"done"}],"timestamp":"2026-12-31T10:48:54.726Z","submissionId":"sub_1a2cbb7909132af7bbc53d168b7"}}]','[{"type":"input","submissionId":"sub_1a2cbb7909132af7bbc53d168b7","text":"tokens=6 hold=3:1 tag=b069bbcd9b5b","files":[],"signal":null}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb79092886328dbb88e81f1',2,'[{"type":"message-started","messageId":"entry_1a2cbb7911d318f22b00842ee79","submissionId":"sub_1a2cbb7909132af7bbc53d168b7","turnId":"turn_1a2cbb7911d36c74227ff94b510","timestamp":"2026-12-31T10:48:54.813Z"},{"type":"message-delta","messageId":"entry_1a2cbb7911d318f22b00842ee79","kind":"text","delta":"w0 "}]','[{"type":"history","messages":[{"parts":[{"content":"tokens=6 hold=3:1 tag=b069bbcd9b5b","timestamp":"2026-12-31T10:48:54.744842Z","part_kind":"user-prompt"}],"timestamp":"2026-12-31T10:48:54.745285Z","instructions":null,"kind":"request","run_id":"01a2cbb7-90c7-747f-9a36-59a004698040","conversation_id":"conv_1a2cbb79092886328dbb88e81f1","metadata":null,"state":"complete"}]}]');
INSERT INTO "flue_batches" VALUES('inst_1a2cbb79092886328dbb88e81f1',3,'[{"type":"message-delta","messageId":"entry_1a2cbb7911d318f22b00842ee79","kind":"text","delta":"w1 w2 "}]',NULL);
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
INSERT INTO "flue_instances" VALUES('inst_1a2cbb786ac7199bfe459107109','49c988815355f169a23ac1f8ce9ff8494e112c61','acme','/agents/shop/done','shop',NULL,1.79871413215384268755e+09,1.79871413392434859272e+09,'null',4,2,2,1,'{"items":["tea"]}',NULL,NULL);
INSERT INTO "flue_instances" VALUES('inst_1a2cbb78b51ee5adc03ddc46e99','9d3601f27d8681e87e5c21fc22367103487d6e91','acme','/agents/shop/done/sub/branch/north','branch','inst_1a2cbb786ac7199bfe459107109',1.79871413334714627262e+09,1.79871413422597050671e+09,'{"item":"tea"}',2,1,1,0,NULL,NULL,NULL);
INSERT INTO "flue_instances" VALUES('inst_1a2cbb78f0d0885740a8494559b','26e1ffb2c7cbd6792d938e87a73978bc5d577c29','acme','/agents/shop/parked','shop',NULL,1.7987141342854957581e+09,1.7987141345958783627e+09,'null',2,1,0,0,NULL,NULL,NULL);
INSERT INTO "flue_instances" VALUES('inst_1a2cbb79092886328dbb88e81f1','0789e583d2cc39a301397b580e22ca398cbd3ec6','acme','/agents/shop/cut','shop',NULL,1.79871413467503595351e+09,1.79871413490029883382e+09,'null',1,2,0,0,NULL,NULL,NULL);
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
INSERT INTO "flue_schedules" VALUES('sched_f55ab86d969c94d87e9307c2e2a826a9','inst_1a2cbb786ac7199bfe459107109','shop','remind','"tea"',NULL,NULL,NULL,1576800000.0,4102444800.0,4102444800.0,0,NULL,NULL,NULL,0,'{}');
INSERT INTO "flue_schedules" VALUES('sched_1a2cbb7929a0dc86ceeb0e81241','inst_1a2cbb78f0d0885740a8494559b','shop','remind','"now"',NULL,NULL,NULL,1576800000.0,1.79871413520819163319e+09,1.79871413520819163319e+09,0,NULL,NULL,NULL,0,'{}');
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
INSERT INTO "flue_submissions" VALUES('sub_1a2cbb786997195df1096af6c23','inst_1a2cbb786ac7199bfe459107109',1,'acme','shop','settled','{"body":"Gr\u00fc\u00dfe \ud83c\udf0d ''quoted'' \\ back\nslash \u0000 tool=stock:{\"item\":\"tea\"}","files":[{"type":"file","id":"att_1a2cbb78698c480788f0213d944","mediaType":"image/png","size":12}]}',1,'de5f2cbf4c10a0d146f2a671aac363e8640fefc469ad42ac25364f19e4bc194f','64eb5cc77e178ddbe94f0abc8729b7805a90189b84db4181d4def108d20d8dd9',NULL,NULL,NULL,1576800000.0,10,NULL,NULL,NULL,1.79871413215388798716e+09,1.79871413215388798716e+09,NULL,NULL,0,NULL,NULL,NULL,1,0,0,0,1,'completed',NULL,'sub_1a2cbb786997195df1096af6c23',1.79871413363438653948e+09,NULL,2,20,3,2,0.0);
INSERT INTO "flue_submissions" VALUES('sub_1a2cbb78cecaf3af390398fca95','inst_1a2cbb786ac7199bfe459107109',2,'acme','shop','settled','{"body":"fail=400","files":[]}',1,NULL,NULL,NULL,NULL,NULL,1576800000.0,10,NULL,NULL,NULL,1.79871413375264811509e+09,1.79871413375264811509e+09,NULL,NULL,0,NULL,NULL,NULL,1,0,0,0,8,'failed','{"name":"OperationFailedError","type":"operation_failed","message":"The reply failed: the model''s provider answered HTTP 400.","details":"The worker''s log has the cause under err_1a2cbb78d9403ecc41fb679cc78.","meta":{"operation":"prompt","reason":"the model''s provider answered HTTP 400"}}',NULL,1.79871413392434859272e+09,NULL,0,0,0,0,0.0);
INSERT INTO "flue_submissions" VALUES('sub_1a2cbb78dc07ede518860e23382','inst_1a2cbb78b51ee5adc03ddc46e99',1,'acme','branch','settled','{"body":"hello","files":[]}',1,NULL,NULL,NULL,NULL,NULL,3600.0,10,NULL,NULL,NULL,1.79871413395259833337e+09,1.79871413395259833337e+09,NULL,NULL,0,NULL,NULL,NULL,1,0,0,0,1,'completed',NULL,'sub_1a2cbb78dc07ede518860e23382',1.79871413422597050671e+09,NULL,1,10,3,1,0.0);
INSERT INTO "flue_submissions" VALUES('sub_1a2cbb78f0b7900f2b8fb350bc4','inst_1a2cbb78f0d0885740a8494559b',1,'acme','shop','waiting','{"body":"tool=refund:{\"amount\":5}","files":[]}',1,NULL,NULL,NULL,NULL,NULL,1576800000.0,10,NULL,NULL,NULL,1.79871413428553533556e+09,1.7987141345958783627e+09,NULL,1.57679999968965697289e+09,0,NULL,NULL,NULL,1,0,0,0,1,NULL,NULL,NULL,NULL,NULL,1,10,0,1,0.0);
INSERT INTO "flue_submissions" VALUES('sub_1a2cbb7909132af7bbc53d168b7','inst_1a2cbb79092886328dbb88e81f1',1,'acme','shop','running','{"body":"tokens=6 hold=3:1 tag=b069bbcd9b5b","files":[]}',1,NULL,NULL,NULL,NULL,NULL,1576800000.0,10,NULL,NULL,NULL,1.79871413467506146427e+09,1.79871413467506146427e+09,3.37551413467506122596e+09,NULL,0,'wrk_1a2cbb77f494f0f60387260579d',NULL,'run_1a2cbb790b8567f9cb4264acdba',1,0,0,0,1,NULL,NULL,NULL,NULL,NULL,0,0,0,0,0.0);
INSERT INTO "flue_submissions" VALUES('sub_1a2cbb791695d0bff708467550a','inst_1a2cbb79092886328dbb88e81f1',2,'acme','shop','queued','{"body":"tokens=8","files":[]}',0,NULL,NULL,NULL,NULL,NULL,1576800000.0,10,NULL,NULL,NULL,1.79871413490029883382e+09,NULL,NULL,NULL,0,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,0.0);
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
INSERT INTO "flue_usage" VALUES('acme',20818,'shop',12,2,20,3,2,0.0);
INSERT INTO "flue_usage" VALUES('acme',20818,'branch',0,1,10,3,1,0.0);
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
INSERT INTO "flue_waits" VALUES('wait_1a2cbb7905302b8697c28ee0bce','sub_1a2cbb78f0b7900f2b8fb350bc4','inst_1a2cbb78f0d0885740a8494559b','acme','approval','{"kind":"approval","id":"call_1_0","tool_name":"refund","input":{"amount":5},"starts":0,"metadata":null}',NULL,1.7987141345958783627e+09,NULL,NULL,NULL);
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
INSERT INTO "flue_workers" VALUES('wrk_1a2cbb77f494f0f60387260579d','wrk_1a2cbb77f494f0f60387260579d@host',1000,'["shop","branch","narrow","metered"]',0,1.79871413110541653631e+09,1.7987141372427592278e+09);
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
