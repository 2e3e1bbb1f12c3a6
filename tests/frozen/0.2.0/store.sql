BEGIN TRANSACTION;
CREATE TABLE accounts (name TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT;
INSERT INTO "accounts" VALUES('command','{"v":1,"name":"command","closure":null,"canary":null,"credentials":0,"warning":null,"usage":{"windows":[],"is_doubted":false,"unmeasured_tasks":3},"spent":["1970-01-01T00:00:00.000Z",0.0],"opened_at":"1970-01-01T00:00:00.000Z"}');
CREATE TABLE checks (
    seq INTEGER PRIMARY KEY,
    task INTEGER NOT NULL,
    -- Null unless it passed, and the work is in git.
    passed_tree TEXT,
    record TEXT NOT NULL
) STRICT;
CREATE TABLE concerns (task INTEGER, kind TEXT, PRIMARY KEY (task, kind)) STRICT, WITHOUT ROWID;
INSERT INTO "concerns" VALUES(1,'no-change');
CREATE TABLE counts (queue TEXT, state TEXT, count INTEGER NOT NULL, PRIMARY KEY (queue, state)) STRICT, WITHOUT ROWID;
INSERT INTO "counts" VALUES('default','blocked',1);
INSERT INTO "counts" VALUES('default','done',1);
INSERT INTO "counts" VALUES('default','failed',1);
INSERT INTO "counts" VALUES('default','needs-human',1);
INSERT INTO "counts" VALUES('default','proposed',1);
INSERT INTO "counts" VALUES('default','running',1);
INSERT INTO "counts" VALUES('default','verifying',0);
CREATE TABLE dependencies (needs INTEGER, task INTEGER, PRIMARY KEY (needs, task)) STRICT, WITHOUT ROWID;
INSERT INTO "dependencies" VALUES(3,5);
CREATE TABLE events (
    seq INTEGER PRIMARY KEY ,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    worker TEXT,
    task INTEGER,
    record TEXT NOT NULL
) STRICT;
INSERT INTO "events" VALUES(1,1798788200737,'daemon.started',NULL,NULL,'{"at":"2027-01-01T07:23:20.737Z","kind":"daemon.started","worker":null,"task":null,"message":"the daemon started, version 0.2.0"}');
INSERT INTO "events" VALUES(2,1798788200763,'worker.state','w',NULL,'{"at":"2027-01-01T07:23:20.763Z","kind":"worker.state","worker":"w","task":null,"message":"idle","state":"idle","from":"starting","from_since":"2027-01-01T07:23:20.737Z","hold":null,"hold_since":null}');
INSERT INTO "events" VALUES(3,1798788200822,'task.added',NULL,1,'{"at":"2027-01-01T07:23:20.822Z","kind":"task.added","worker":null,"task":"1","message":"added to queue default","state":"queued"}');
INSERT INTO "events" VALUES(4,1798788200822,'task.claimed','w',1,'{"at":"2027-01-01T07:23:20.822Z","kind":"task.claimed","worker":"w","task":"1","message":"attempt 1","state":"running","lease":1}');
INSERT INTO "events" VALUES(5,1798788200822,'worker.state','w',1,'{"at":"2027-01-01T07:23:20.822Z","kind":"worker.state","worker":"w","task":"1","message":"working","state":"working","from":"idle","from_since":"2027-01-01T07:23:20.763Z","hold":null,"hold_since":null}');
INSERT INTO "events" VALUES(6,1798788200951,'task.prepared','w',1,'{"at":"2027-01-01T07:23:20.951Z","kind":"task.prepared","worker":"w","task":"1","message":"its branch is in /fleet/state/worktrees/w/repo-b2572f"}');
INSERT INTO "events" VALUES(7,1798788200964,'agent.started','w',1,'{"at":"2027-01-01T07:23:20.964Z","kind":"agent.started","worker":"w","task":"1","message":"agent started as process 17245","pid":17245}');
INSERT INTO "events" VALUES(8,1798788200975,'task.added',NULL,2,'{"at":"2027-01-01T07:23:20.975Z","kind":"task.added","worker":null,"task":"2","message":"proposed by w for queue default","state":"proposed"}');
INSERT INTO "events" VALUES(9,1798788200998,'turn.ended','w',1,'{"at":"2027-01-01T07:23:20.998Z","kind":"turn.ended","worker":"w","task":"1","message":"turn ended: completed","account":"command","outcome":"completed","cost_usd":0.0}');
INSERT INTO "events" VALUES(10,1798788200998,'task.verifying','w',1,'{"at":"2027-01-01T07:23:20.998Z","kind":"task.verifying","worker":"w","task":"1","message":"its work is to be verified","state":"verifying","lease":1}');
INSERT INTO "events" VALUES(11,1798788201113,'task.verifying','w',1,'{"at":"2027-01-01T07:23:21.113Z","kind":"task.verifying","worker":"w","task":"1","message":"its work goes on without its worker","state":"verifying"}');
INSERT INTO "events" VALUES(12,1798788201171,'task.verifying',NULL,1,'{"at":"2027-01-01T07:23:21.171Z","kind":"task.verifying","worker":null,"task":"1","message":"a concern, no-change: every file is as it was when the task started","state":"verifying","concern":"no-change"}');
INSERT INTO "events" VALUES(13,1798788201241,'task.done','w',1,'{"at":"2027-01-01T07:23:21.241Z","kind":"task.done","worker":"w","task":"1","message":"2\nfirst","state":"done","concerns":["no-change"]}');
INSERT INTO "events" VALUES(14,1798788201241,'worker.state','w',NULL,'{"at":"2027-01-01T07:23:21.241Z","kind":"worker.state","worker":"w","task":null,"message":"idle","state":"idle","from":"working","from_since":"2027-01-01T07:23:20.822Z","hold":null,"hold_since":null}');
INSERT INTO "events" VALUES(15,1798788201340,'task.added',NULL,3,'{"at":"2027-01-01T07:23:21.340Z","kind":"task.added","worker":null,"task":"3","message":"added to queue default","state":"queued"}');
INSERT INTO "events" VALUES(16,1798788201340,'task.claimed','w',3,'{"at":"2027-01-01T07:23:21.340Z","kind":"task.claimed","worker":"w","task":"3","message":"attempt 1","state":"running","lease":1}');
INSERT INTO "events" VALUES(17,1798788201340,'worker.state','w',3,'{"at":"2027-01-01T07:23:21.340Z","kind":"worker.state","worker":"w","task":"3","message":"working","state":"working","from":"idle","from_since":"2027-01-01T07:23:21.241Z","hold":null,"hold_since":null}');
INSERT INTO "events" VALUES(18,1798788201489,'task.prepared','w',3,'{"at":"2027-01-01T07:23:21.489Z","kind":"task.prepared","worker":"w","task":"3","message":"its branch is in /fleet/state/worktrees/w/repo-b2572f"}');
INSERT INTO "events" VALUES(19,1798788201504,'agent.started','w',3,'{"at":"2027-01-01T07:23:21.504Z","kind":"agent.started","worker":"w","task":"3","message":"agent started as process 17329","pid":17329}');
INSERT INTO "events" VALUES(20,1798788201521,'worker.reported','w',3,'{"at":"2027-01-01T07:23:21.521Z","kind":"worker.reported","worker":"w","task":"3","message":"ask: Which","lease":1}');
INSERT INTO "events" VALUES(21,1798788201521,'turn.ended','w',3,'{"at":"2027-01-01T07:23:21.521Z","kind":"turn.ended","worker":"w","task":"3","message":"turn ended: completed","account":"command","outcome":"completed","cost_usd":0.0}');
INSERT INTO "events" VALUES(22,1798788201521,'task.needs-human','w',3,'{"at":"2027-01-01T07:23:21.521Z","kind":"task.needs-human","worker":"w","task":"3","message":"asks: Which","state":"needs-human","lease":1}');
INSERT INTO "events" VALUES(23,1798788201521,'task.parked','w',3,'{"at":"2027-01-01T07:23:21.521Z","kind":"task.parked","worker":"w","task":"3","message":"parked until a person answers: its worker has moved on","state":"needs-human"}');
INSERT INTO "events" VALUES(24,1798788201521,'incident.opened',NULL,3,'{"at":"2027-01-01T07:23:21.521Z","kind":"incident.opened","worker":null,"task":"3","message":"task 3: asks: Which\nFix (for you): reveille answer 3 \"…\"","owner":"you","host":"first","severity":"warning","check":"needs-human","subject":"task 3","problem":"asks: Which","fix":"reveille answer 3 \"…\""}');
INSERT INTO "events" VALUES(25,1798788201521,'incident.opened',NULL,NULL,'{"at":"2027-01-01T07:23:21.521Z","kind":"incident.opened","worker":null,"task":null,"message":"tasks: agents have proposed 1 task\nFix (for you): reveille inbox, then approve or reject them","owner":"you","host":"first","severity":"warning","check":"proposed","subject":"tasks","problem":"agents have proposed 1 task","fix":"reveille inbox, then approve or reject them"}');
INSERT INTO "events" VALUES(26,1798788201640,'worker.state','w',NULL,'{"at":"2027-01-01T07:23:21.640Z","kind":"worker.state","worker":"w","task":null,"message":"idle","state":"idle","from":"working","from_since":"2027-01-01T07:23:21.340Z","hold":null,"hold_since":null}');
INSERT INTO "events" VALUES(27,1798788201799,'task.added',NULL,4,'{"at":"2027-01-01T07:23:21.799Z","kind":"task.added","worker":null,"task":"4","message":"added to queue default","state":"queued"}');
INSERT INTO "events" VALUES(28,1798788201799,'task.claimed','w',4,'{"at":"2027-01-01T07:23:21.799Z","kind":"task.claimed","worker":"w","task":"4","message":"attempt 1","state":"running","lease":1}');
INSERT INTO "events" VALUES(29,1798788201799,'worker.state','w',4,'{"at":"2027-01-01T07:23:21.799Z","kind":"worker.state","worker":"w","task":"4","message":"working","state":"working","from":"idle","from_since":"2027-01-01T07:23:21.640Z","hold":null,"hold_since":null}');
INSERT INTO "events" VALUES(30,1798788201958,'task.prepared','w',4,'{"at":"2027-01-01T07:23:21.958Z","kind":"task.prepared","worker":"w","task":"4","message":"its branch is in /fleet/state/worktrees/w/repo-b2572f"}');
INSERT INTO "events" VALUES(31,1798788201974,'agent.started','w',4,'{"at":"2027-01-01T07:23:21.974Z","kind":"agent.started","worker":"w","task":"4","message":"agent started as process 17406","pid":17406}');
INSERT INTO "events" VALUES(32,1798788201980,'turn.ended','w',4,'{"at":"2027-01-01T07:23:21.980Z","kind":"turn.ended","worker":"w","task":"4","message":"turn ended: failed","account":"command","outcome":"failed","cost_usd":0.0}');
INSERT INTO "events" VALUES(33,1798788201980,'task.failed','w',4,'{"at":"2027-01-01T07:23:21.980Z","kind":"task.failed","worker":"w","task":"4","message":"the command exited with status 1","state":"failed","by_order":false}');
INSERT INTO "events" VALUES(34,1798788201980,'incident.opened',NULL,4,'{"at":"2027-01-01T07:23:21.980Z","kind":"incident.opened","worker":null,"task":"4","message":"queue default: task 4 failed: the command exited with status 1\nFix (for you): reveille retry 4 runs it again","owner":"you","host":"first","severity":"warning","check":"failed","subject":"queue default","problem":"task 4 failed: the command exited with status 1","fix":"reveille retry 4 runs it again"}');
INSERT INTO "events" VALUES(35,1798788202156,'task.saved','w',4,'{"at":"2027-01-01T07:23:22.156Z","kind":"task.saved","worker":"w","task":"4","message":"uncommitted changes are in refs/reveille/saved/4-bd47","state":"failed"}');
INSERT INTO "events" VALUES(36,1798788202156,'worker.state','w',NULL,'{"at":"2027-01-01T07:23:22.156Z","kind":"worker.state","worker":"w","task":null,"message":"idle","state":"idle","from":"working","from_since":"2027-01-01T07:23:21.799Z","hold":null,"hold_since":null}');
INSERT INTO "events" VALUES(37,1798788202264,'task.added',NULL,5,'{"at":"2027-01-01T07:23:22.264Z","kind":"task.added","worker":null,"task":"5","message":"added to queue default","state":"blocked"}');
INSERT INTO "events" VALUES(38,1798788202287,'task.added',NULL,6,'{"at":"2027-01-01T07:23:22.287Z","kind":"task.added","worker":null,"task":"6","message":"added to queue default","state":"queued"}');
INSERT INTO "events" VALUES(39,1798788202287,'task.claimed','w',6,'{"at":"2027-01-01T07:23:22.287Z","kind":"task.claimed","worker":"w","task":"6","message":"attempt 1","state":"running","lease":1}');
INSERT INTO "events" VALUES(40,1798788202287,'worker.state','w',6,'{"at":"2027-01-01T07:23:22.287Z","kind":"worker.state","worker":"w","task":"6","message":"working","state":"working","from":"idle","from_since":"2027-01-01T07:23:22.156Z","hold":null,"hold_since":null}');
INSERT INTO "events" VALUES(41,1798788202399,'task.prepared','w',6,'{"at":"2027-01-01T07:23:22.399Z","kind":"task.prepared","worker":"w","task":"6","message":"its branch is in /fleet/state/worktrees/w/repo-b2572f"}');
INSERT INTO "events" VALUES(42,1798788202406,'agent.started','w',6,'{"at":"2027-01-01T07:23:22.406Z","kind":"agent.started","worker":"w","task":"6","message":"agent started as process 17482","pid":17482}');
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
INSERT INTO "facts" VALUES('settings ','{"v":1,"host":"first","owner":"you","routes":[],"projects":{"all":[{"name":"work","dir":"/fleet/work","config":"/fleet/work/reveille.toml","is_first":true,"served":"for_its_tasks","problem":null}],"own":"work","lead":null},"workers":{"w":{"agent":"command","one_shot":true,"exit_within":{"secs":10,"nanos":0},"login_advice":"log the agent in again. For a lasting fix, put an API key","price":null,"model":null,"account":"command","queues":["default"],"workdir":"/fleet/work","instructions":"","finish":"report","context":"fresh","permissions":"ask","messages_per_hour":30,"heal":{"stall_after":{"secs":600,"nanos":0},"confirm_after":{"secs":30,"nanos":0},"cooldown":{"secs":120,"nanos":0},"max_relaunches":3,"max_repeats":15,"backoff":{"secs":2,"nanos":0},"probe_every":{"secs":900,"nanos":0},"escalate_after":{"secs":1800,"nanos":0},"park_after":{"secs":0,"nanos":0},"tidy_after":{"secs":5,"nanos":0},"background_for":{"secs":3600,"nanos":0},"continue_after":null,"idle_timeout":null},"pane":null,"autostart":true,"digest":10334279854737283968}},"queues":{"default":{"max_attempts":1,"backoff":{"secs":2,"nanos":0},"max_time":null,"max_cost":null,"progress_within":{"secs":3600,"nanos":0},"prefer":[],"spill_after":{"secs":300,"nanos":0},"repo":{"path":"/fleet/work/repo","base":null,"push":null,"setup":null,"shared":false},"verify":null,"on_done":null,"verify_timeout":{"secs":1800,"nanos":0},"max_fixes":3,"review":false,"land":"branch","batch":8,"checks":null,"reruns":1,"wait_for_base":true,"squash":false,"stack":false,"tests":null,"protect":[],"hold_for":["secret","assumed"],"reviewer":null,"max_objections":2,"hold_after_failures":5,"model":null,"retry_model":null,"workdir":null}},"accounts":{"command":{"max_daily_cost":null,"leave":null,"hours":null,"env_file":null}},"groups":{},"sources":{},"schedules":{},"proposals":{"per_day":20,"max_depth":2},"retention":{"events":{"secs":2592000,"nanos":0},"max_events":2000000,"transcripts":{"secs":1209600,"nanos":0},"tasks":{"secs":2592000,"nanos":0}},"lease":{"secs":60,"nanos":0}}');
INSERT INTO "facts" VALUES('standing ','{"v":1,"down":false,"up_at":"2027-01-01T07:23:20.737Z"}');
INSERT INTO "facts" VALUES('proposed','{"v":1,"count":["2027-01-01T00:00:00.000Z",1]}');
INSERT INTO "facts" VALUES('dispatcher ','{"v":1,"checkers":{"last_id":1798788201171,"slots":[null]},"queues":[],"watches":[],"mode":"serving"}');
INSERT INTO "facts" VALUES('incidents','{"v":2,"open":{"needs-human task 3 1798788201521 ":{"finding":{"severity":"warning","check":"needs-human","subject":"task 3","problem":"asks: Which","fix":"reveille answer 3 \"…\""},"alert":"once","since":"2027-01-01T07:23:21.521Z","host":null},"proposed tasks 0 ":{"finding":{"severity":"warning","check":"proposed","subject":"tasks","problem":"agents have proposed 1 task","fix":"reveille inbox, then approve or reject them"},"alert":"once","since":"2027-01-01T07:23:21.521Z","host":null}}}');
INSERT INTO "facts" VALUES('gathered','{"v":1,"failures":[],"failure_count":0,"failure_pace":{"told":1,"last_told_at":"2027-01-01T07:23:21.980Z"},"questions_told":0,"question_pace":{"told":0,"last_told_at":"1970-01-01T00:00:00.000Z"}}');
CREATE TABLE replies (seq INTEGER PRIMARY KEY, request TEXT NOT NULL UNIQUE, reply TEXT NOT NULL) STRICT;
INSERT INTO "replies" VALUES(1,'00c417fa-bffe-4d0b-b222-10c6a8e9d965','["1"]');
INSERT INTO "replies" VALUES(2,'e8742648-add3-4243-97e0-2f9d90856386','["2"]');
INSERT INTO "replies" VALUES(3,'8845ec6c-88d6-49f8-8dad-a52032cf0b6b','["3"]');
INSERT INTO "replies" VALUES(4,'4e05cccd-4d98-4678-9af0-22f7a25dfb8a','["4"]');
INSERT INTO "replies" VALUES(5,'7a89c99a-177f-4237-8acb-218644920b8d','["5"]');
INSERT INTO "replies" VALUES(6,'b96db766-90a6-4479-bbea-2641cb9068f7','["6"]');
CREATE TABLE set_aside (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    subject TEXT NOT NULL,
    why TEXT NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE TABLE skipped_ids (up_to INTEGER PRIMARY KEY) STRICT;
CREATE TABLE tallies (at INTEGER, name TEXT, amount INTEGER NOT NULL, PRIMARY KEY (at, name)) STRICT, WITHOUT ROWID;
INSERT INTO "tallies" VALUES(0,'done default',1);
INSERT INTO "tallies" VALUES(0,'failed default',1);
INSERT INTO "tallies" VALUES(0,'state-seconds idle',448);
INSERT INTO "tallies" VALUES(0,'state-seconds starting',26);
INSERT INTO "tallies" VALUES(0,'state-seconds working',1076);
INSERT INTO "tallies" VALUES(1798788200000,'done',1);
INSERT INTO "tallies" VALUES(1798788200000,'failed',1);
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    queue TEXT NOT NULL,
    state TEXT NOT NULL,
    priority INTEGER NOT NULL,
    -- Empty for any worker.
    only_for TEXT NOT NULL,
    pinned INTEGER NOT NULL,
    not_before INTEGER,
    since INTEGER NOT NULL,
    due_since INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
INSERT INTO "tasks" VALUES(1,'default','done',0,'',0,NULL,1798788201241,1798788200998,'{"v":3,"id":"1","terms":{"queue":"default","priority":0,"after":[],"pinned_to":null,"proposed_by":null,"proposed_in":null,"depth":0,"item":null,"schedule":null},"added_at":"2027-01-01T07:23:20.822Z","stage":{"done":{"result":"2\nfirst\n"}},"since":"2027-01-01T07:23:21.241Z","due_since":"2027-01-01T07:23:20.998Z","worker":"w","workdir":null,"host":"","token":1,"attempts":1,"attempt":{"begun":true,"reserved":false},"used":{"failures":0,"deaths":0,"fixes":0,"conflicts":0,"time":{"secs":0,"nanos":176000000},"cost":0.0},"cost":0.0,"tokens":{"input":0,"output":0},"conversation":null,"notes":[],"approved":null,"last_words":"2\nfirst","earlier_summaries":"","work":{"site":{"repo":{"path":"/fleet/work/repo","base":null,"push":null,"setup":null,"shared":false},"branch":"1-b976","token":1,"start":"651a1d04e0257621bad1f75a99bac3ff84c17116"},"commit":"651a1d04e0257621bad1f75a99bac3ff84c17116","dirty":false,"landed":false,"landed_on":null,"approved":null,"is_behind":false,"is_shared":false,"red_base":null},"delivery":null,"assessment":{"findings":{"commit":"651a1d04e0257621bad1f75a99bac3ff84c17116","tree":"30be29c12777ff6e5e7ea0cc8030bfff6a320bde","concerns":[{"kind":"no-change","detail":"every file is as it was when the task started"}],"is_inspected":true,"accepted":[],"approved_in":null},"told":[],"explanation":"unasked","dispute":null},"rules":null,"claimants":[]}');
INSERT INTO "tasks" VALUES(2,'default','proposed',0,'',0,NULL,1798788200975,1798788200975,'{"v":3,"id":"2","terms":{"queue":"default","priority":0,"after":[],"pinned_to":null,"proposed_by":"w","proposed_in":"1","depth":1,"item":null,"schedule":null},"added_at":"2027-01-01T07:23:20.975Z","stage":"proposed","since":"2027-01-01T07:23:20.975Z","due_since":"2027-01-01T07:23:20.975Z","worker":null,"workdir":null,"host":"","token":0,"attempts":0,"attempt":null,"used":{"failures":0,"deaths":0,"fixes":0,"conflicts":0,"time":{"secs":0,"nanos":0},"cost":0.0},"cost":0.0,"tokens":{"input":0,"output":0},"conversation":null,"notes":[],"approved":null,"last_words":"","earlier_summaries":"","work":null,"delivery":null,"rules":null,"claimants":[]}');
INSERT INTO "tasks" VALUES(3,'default','needs-human',0,'w',0,NULL,1798788201521,1798788201340,'{"v":3,"id":"3","terms":{"queue":"default","priority":0,"after":[],"pinned_to":null,"proposed_by":null,"proposed_in":null,"depth":0,"item":null,"schedule":null},"added_at":"2027-01-01T07:23:21.340Z","stage":{"needs_human":{"question":{"asked":"Which"},"parked":true}},"since":"2027-01-01T07:23:21.521Z","due_since":"2027-01-01T07:23:21.340Z","worker":"w","workdir":null,"host":"","token":1,"attempts":1,"attempt":{"begun":true,"reserved":true},"used":{"failures":0,"deaths":0,"fixes":0,"conflicts":0,"time":{"secs":0,"nanos":181000000},"cost":0.0},"cost":0.0,"tokens":{"input":0,"output":0},"conversation":null,"notes":[],"approved":null,"last_words":"","earlier_summaries":"","work":{"site":{"repo":{"path":"/fleet/work/repo","base":null,"push":null,"setup":null,"shared":false},"branch":"3-bb7c","token":1,"start":"651a1d04e0257621bad1f75a99bac3ff84c17116"},"commit":"651a1d04e0257621bad1f75a99bac3ff84c17116","dirty":false,"landed":false,"landed_on":null,"approved":null,"is_behind":false,"is_shared":false,"red_base":null},"delivery":null,"rules":{"max_attempts":1,"backoff":{"secs":2,"nanos":0},"max_time":null,"max_cost":null,"progress_within":{"secs":3600,"nanos":0},"prefer":[],"spill_after":{"secs":300,"nanos":0},"repo":{"path":"/fleet/work/repo","base":null,"push":null,"setup":null,"shared":false},"verify":null,"on_done":null,"verify_timeout":{"secs":1800,"nanos":0},"max_fixes":3,"review":false,"land":"branch","batch":8,"checks":null,"reruns":1,"wait_for_base":true,"squash":false,"stack":false,"tests":null,"protect":[],"hold_for":["secret","assumed"],"reviewer":null,"max_objections":2,"hold_after_failures":5,"model":null,"retry_model":null,"workdir":null},"claimants":[]}');
INSERT INTO "tasks" VALUES(4,'default','failed',0,'',0,NULL,1798788201980,1798788201799,'{"v":3,"id":"4","terms":{"queue":"default","priority":0,"after":[],"pinned_to":null,"proposed_by":null,"proposed_in":null,"depth":0,"item":null,"schedule":null},"added_at":"2027-01-01T07:23:21.799Z","stage":{"failed":{"reason":"the command exited with status 1","cause":"own"}},"since":"2027-01-01T07:23:21.980Z","due_since":"2027-01-01T07:23:21.799Z","worker":"w","workdir":null,"host":"","token":1,"attempts":1,"attempt":{"begun":true,"reserved":false},"used":{"failures":1,"deaths":0,"fixes":0,"conflicts":0,"time":{"secs":0,"nanos":181000000},"cost":0.0},"cost":0.0,"tokens":{"input":0,"output":0},"conversation":null,"notes":[],"approved":null,"last_words":"","earlier_summaries":"","work":{"site":{"repo":{"path":"/fleet/work/repo","base":null,"push":null,"setup":null,"shared":false},"branch":"4-bd47","token":1,"start":"651a1d04e0257621bad1f75a99bac3ff84c17116"},"commit":"651a1d04e0257621bad1f75a99bac3ff84c17116","dirty":true,"landed":false,"landed_on":null,"approved":null,"is_behind":false,"is_shared":false,"red_base":null},"delivery":null,"rules":{"max_attempts":1,"backoff":{"secs":2,"nanos":0},"max_time":null,"max_cost":null,"progress_within":{"secs":3600,"nanos":0},"prefer":[],"spill_after":{"secs":300,"nanos":0},"repo":{"path":"/fleet/work/repo","base":null,"push":null,"setup":null,"shared":false},"verify":null,"on_done":null,"verify_timeout":{"secs":1800,"nanos":0},"max_fixes":3,"review":false,"land":"branch","batch":8,"checks":null,"reruns":1,"wait_for_base":true,"squash":false,"stack":false,"tests":null,"protect":[],"hold_for":["secret","assumed"],"reviewer":null,"max_objections":2,"hold_after_failures":5,"model":null,"retry_model":null,"workdir":null},"claimants":[]}');
INSERT INTO "tasks" VALUES(5,'default','blocked',0,'',0,NULL,1798788202264,1798788202264,'{"v":3,"id":"5","terms":{"queue":"default","priority":0,"after":["3"],"pinned_to":null,"proposed_by":null,"proposed_in":null,"depth":0,"item":null,"schedule":null},"added_at":"2027-01-01T07:23:22.264Z","stage":"blocked","since":"2027-01-01T07:23:22.264Z","due_since":"2027-01-01T07:23:22.264Z","worker":null,"workdir":null,"host":"","token":0,"attempts":0,"attempt":null,"used":{"failures":0,"deaths":0,"fixes":0,"conflicts":0,"time":{"secs":0,"nanos":0},"cost":0.0},"cost":0.0,"tokens":{"input":0,"output":0},"conversation":null,"notes":[],"approved":null,"last_words":"","earlier_summaries":"","work":null,"delivery":null,"rules":null,"claimants":[]}');
INSERT INTO "tasks" VALUES(6,'default','running',0,'',0,NULL,1798788202287,1798788202287,'{"v":3,"id":"6","terms":{"queue":"default","priority":0,"after":[],"pinned_to":null,"proposed_by":null,"proposed_in":null,"depth":0,"item":null,"schedule":null},"added_at":"2027-01-01T07:23:22.287Z","stage":"running","since":"2027-01-01T07:23:22.287Z","due_since":"2027-01-01T07:23:22.287Z","worker":"w","workdir":null,"host":"","token":1,"attempts":1,"attempt":{"begun":true,"reserved":false},"used":{"failures":0,"deaths":0,"fixes":0,"conflicts":0,"time":{"secs":0,"nanos":0},"cost":0.0},"cost":0.0,"tokens":{"input":0,"output":0},"conversation":null,"notes":[],"approved":null,"last_words":"","earlier_summaries":"","work":{"site":{"repo":{"path":"/fleet/work/repo","base":null,"push":null,"setup":null,"shared":false},"branch":"6-bf2f","token":1,"start":"651a1d04e0257621bad1f75a99bac3ff84c17116"},"commit":null,"dirty":false,"landed":false,"landed_on":null,"approved":null,"is_behind":false,"is_shared":false,"red_base":null},"delivery":null,"rules":{"max_attempts":1,"backoff":{"secs":2,"nanos":0},"max_time":null,"max_cost":null,"progress_within":{"secs":3600,"nanos":0},"prefer":[],"spill_after":{"secs":300,"nanos":0},"repo":{"path":"/fleet/work/repo","base":null,"push":null,"setup":null,"shared":false},"verify":null,"on_done":null,"verify_timeout":{"secs":1800,"nanos":0},"max_fixes":3,"review":false,"land":"branch","batch":8,"checks":null,"reruns":1,"wait_for_base":true,"squash":false,"stack":false,"tests":null,"protect":[],"hold_for":["secret","assumed"],"reviewer":null,"max_objections":2,"hold_after_failures":5,"model":null,"retry_model":null,"workdir":null},"claimants":[]}');
CREATE TABLE texts (id INTEGER PRIMARY KEY , key TEXT, text TEXT NOT NULL) STRICT;
INSERT INTO "texts" VALUES(1,NULL,'reveille propose ''echo idea''; echo first');
INSERT INTO "texts" VALUES(2,NULL,'echo idea');
INSERT INTO "texts" VALUES(3,NULL,'test -n "$REVEILLE_ANSWER" || reveille ask Which');
INSERT INTO "texts" VALUES(4,NULL,'touch left; false');
INSERT INTO "texts" VALUES(5,'k','echo after');
INSERT INTO "texts" VALUES(6,NULL,'(cd /fleet/work/; echo $$ > tool; until test -e go; do sleep 0.05; done); reveille done ''from the journal''');
CREATE TABLE transcripts (
    worker TEXT NOT NULL,
    seq INTEGER NOT NULL,
    at INTEGER NOT NULL,
    task INTEGER,
    record TEXT NOT NULL,
    UNIQUE (worker, seq)
) STRICT;
INSERT INTO "transcripts" VALUES('w',1,1798788200951,1,'{"at":"2027-01-01T07:23:20.951Z","task":"1","speaker":"prompt","text":"reveille propose ''echo idea''; echo first"}');
INSERT INTO "transcripts" VALUES('w',2,1798788200989,1,'{"at":"2027-01-01T07:23:20.989Z","task":"1","speaker":"agent","text":"2"}');
INSERT INTO "transcripts" VALUES('w',3,1798788200998,1,'{"at":"2027-01-01T07:23:20.998Z","task":"1","speaker":"agent","text":"first"}');
INSERT INTO "transcripts" VALUES('w',4,1798788201489,3,'{"at":"2027-01-01T07:23:21.489Z","task":"3","speaker":"prompt","text":"test -n \"$REVEILLE_ANSWER\" || reveille ask Which"}');
INSERT INTO "transcripts" VALUES('w',5,1798788201521,3,'{"at":"2027-01-01T07:23:21.521Z","task":"3","speaker":"system","text":"Recorded. End your turn now; the answer will come as a message."}');
INSERT INTO "transcripts" VALUES('w',6,1798788201958,4,'{"at":"2027-01-01T07:23:21.958Z","task":"4","speaker":"prompt","text":"touch left; false"}');
INSERT INTO "transcripts" VALUES('w',7,1798788202399,6,'{"at":"2027-01-01T07:23:22.399Z","task":"6","speaker":"prompt","text":"(cd /fleet/work/; echo $$ > tool; until test -e go; do sleep 0.05; done); reveille done ''from the journal''"}');
CREATE TABLE waits (task INTEGER PRIMARY KEY, unfinished INTEGER NOT NULL, broken INTEGER NOT NULL) STRICT;
INSERT INTO "waits" VALUES(5,1,0);
CREATE TABLE workers (name TEXT PRIMARY KEY, record TEXT NOT NULL, link TEXT NOT NULL) STRICT;
INSERT INTO "workers" VALUES('w','{"v":2,"name":"w","host":"","last_launch":1798788202399,"orders":{"service":"serving","paused":false,"restart":null,"stop_now":false},"slot":{"agent":{"launch":{"id":1798788202399,"one_shot":true,"exit_within":{"secs":10,"nanos":0},"account":"command","place":"/fleet/state/worktrees/w/repo-b2572f","shared":false,"digest":10334279854737283968,"credentials":0},"launched_at":"2027-01-01T07:23:22.399Z","pid":17482,"phase":{"busy":{"purpose":"task","course":{"running":{"asked":null,"waiting":[]}},"replied":true,"tools_running":false,"tool_denied":false,"cost":0.0,"watch":{"heard_at":"2027-01-01T07:23:22.399Z","measured":null,"state":"listening"}}},"memory":{"loaded":{"used":null},"knows":"6","cannot_clear":false},"background":{"jobs":0,"calm_at":"1970-01-01T00:00:00.000Z","leftovers":"none"},"obstruction":null,"proven":true},"dormant":false,"version":null,"unrecognised":0},"job":{"lease":{"task":"6","token":1},"report":null,"unreported_since":null,"nudges":0,"clock":"2027-01-01T07:23:22.287Z"},"errands":{"running":null,"claimed":false,"prepared":true,"place":"/fleet/state/worktrees/w/repo-b2572f","place_is_new":false,"unshelved":{"task":"6","site":{"repo":{"path":"/fleet/work/repo","base":null,"push":null,"setup":null,"shared":false},"branch":"6-bf2f","token":1}},"retry":null},"chat":{"conversation":null,"interrupted_by":null,"last_turn":"2027-01-01T07:23:21.980Z","inquiry":null},"inbox":{"messages":[],"sent":0,"opening":0,"delayed":0},"budget":{"since":"1970-01-01T00:00:00.000Z","used":0},"healing":{"trouble":null,"tries":{"relaunches":0,"last_relaunch":null,"retries":0,"stalls":0,"overflows":0,"replies_since_overflow":1,"excused":false,"deaths":{"count":0,"expire_at":"1970-01-01T00:00:00.000Z"}}},"loops":null,"status":{"state":"working","since":"2027-01-01T07:23:22.287Z","hold":null,"recovered_at":"1970-01-01T00:00:00.000Z"}}','{"v":1,"read":{"launch":1798788202399,"seq":3},"run":{"launch":1798788202399,"token":"884dc26864b2f7ca3959c5179f270af5","session":{"command":{"stdout":"","dropped":0,"stderr":""}},"applied":3,"orders":[]}}');
CREATE UNIQUE INDEX texts_by_key ON texts (key) WHERE key IS NOT NULL;
CREATE INDEX tasks_by_state ON tasks (state, id);
CREATE INDEX tasks_to_claim ON tasks (queue, only_for, priority DESC, id) WHERE state = 'queued' AND not_before IS NULL;
CREATE INDEX tasks_awaiting ON tasks (only_for, pinned) WHERE state = 'queued' AND only_for <> '';
CREATE INDEX tasks_in_backoff ON tasks (not_before) WHERE not_before IS NOT NULL;
CREATE INDEX tasks_due ON tasks (queue, state, due_since) WHERE state IN ('queued', 'running', 'verifying');
CREATE INDEX tasks_finished ON tasks (queue, state, since) WHERE state IN ('done', 'failed');
CREATE INDEX events_by_kind ON events (kind, seq);
CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_of_state ON events (worker, seq) WHERE kind = 'worker.state';
CREATE INDEX events_by_task ON events (task, seq) WHERE task IS NOT NULL;
CREATE INDEX transcripts_by_time ON transcripts (at);
CREATE INDEX transcripts_by_task ON transcripts (task, at, seq) WHERE task IS NOT NULL;
CREATE INDEX checks_by_task ON checks (task, seq);
CREATE INDEX checks_by_tree ON checks (passed_tree) WHERE passed_tree IS NOT NULL;
COMMIT;
PRAGMA user_version = 2;
