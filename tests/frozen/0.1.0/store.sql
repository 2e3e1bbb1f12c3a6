BEGIN TRANSACTION;
CREATE TABLE accounts (name TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT;
CREATE TABLE counts (queue TEXT, state TEXT, count INTEGER NOT NULL, PRIMARY KEY (queue, state)) STRICT, WITHOUT ROWID;
INSERT INTO "counts" VALUES('default','blocked',1);
INSERT INTO "counts" VALUES('default','done',1);
INSERT INTO "counts" VALUES('default','failed',1);
INSERT INTO "counts" VALUES('default','needs-human',1);
INSERT INTO "counts" VALUES('default','proposed',1);
INSERT INTO "counts" VALUES('default','queued',0);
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
INSERT INTO "events" VALUES(1,1798202542300,'daemon.started',NULL,NULL,'{"at":"2026-12-25T12:42:22.300Z","kind":"daemon.started","worker":null,"task":null,"message":"the daemon started, version 0.1.0"}');
INSERT INTO "events" VALUES(2,1798202542400,'worker.state','w',NULL,'{"at":"2026-12-25T12:42:22.400Z","kind":"worker.state","worker":"w","task":null,"message":"idle","state":"idle","from":"starting","from_since":"2026-12-25T12:42:22.300Z","hold":null}');
INSERT INTO "events" VALUES(3,1798202542442,'task.added',NULL,1,'{"at":"2026-12-25T12:42:22.442Z","kind":"task.added","worker":null,"task":"1","message":"added to queue default","state":"queued"}');
INSERT INTO "events" VALUES(4,1798202542442,'task.claimed','w',1,'{"at":"2026-12-25T12:42:22.442Z","kind":"task.claimed","worker":"w","task":"1","message":"attempt 1","state":"running","lease":1}');
INSERT INTO "events" VALUES(5,1798202542442,'worker.state','w',1,'{"at":"2026-12-25T12:42:22.442Z","kind":"worker.state","worker":"w","task":"1","message":"working","state":"working","from":"idle","from_since":"2026-12-25T12:42:22.400Z","hold":null}');
INSERT INTO "events" VALUES(6,1798202542694,'task.prepared','w',1,'{"at":"2026-12-25T12:42:22.694Z","kind":"task.prepared","worker":"w","task":"1","message":"its branch is in /fleet/state/worktrees/w/repo-1a2c73"}');
INSERT INTO "events" VALUES(7,1798202542712,'agent.started','w',1,'{"at":"2026-12-25T12:42:22.712Z","kind":"agent.started","worker":"w","task":"1","message":"agent started as process 118","pid":118}');
INSERT INTO "events" VALUES(8,1798202542726,'task.added',NULL,2,'{"at":"2026-12-25T12:42:22.726Z","kind":"task.added","worker":null,"task":"2","message":"proposed by w for queue default","state":"proposed"}');
INSERT INTO "events" VALUES(9,1798202542745,'turn.ended','w',1,'{"at":"2026-12-25T12:42:22.745Z","kind":"turn.ended","worker":"w","task":"1","message":"turn ended: completed","account":"command","outcome":"completed","cost_usd":0.0}');
INSERT INTO "events" VALUES(10,1798202542745,'task.verifying','w',1,'{"at":"2026-12-25T12:42:22.745Z","kind":"task.verifying","worker":"w","task":"1","message":"its work is to be verified","state":"verifying","lease":1}');
INSERT INTO "events" VALUES(11,1798202542745,'incident.opened',NULL,NULL,'{"at":"2026-12-25T12:42:22.745Z","kind":"incident.opened","worker":null,"task":null,"message":"tasks: agents have proposed 1 task\nFix (for you): reveille inbox, then approve or reject them","owner":"you","host":"first","severity":"warning","check":"proposed","subject":"tasks","problem":"agents have proposed 1 task","fix":"reveille inbox, then approve or reject them"}');
INSERT INTO "events" VALUES(12,1798202542943,'task.done','w',1,'{"at":"2026-12-25T12:42:22.943Z","kind":"task.done","worker":"w","task":"1","message":"2\nfirst","state":"done"}');
INSERT INTO "events" VALUES(13,1798202543090,'worker.state','w',NULL,'{"at":"2026-12-25T12:42:23.090Z","kind":"worker.state","worker":"w","task":null,"message":"idle","state":"idle","from":"working","from_since":"2026-12-25T12:42:22.442Z","hold":null}');
INSERT INTO "events" VALUES(14,1798202543139,'task.added',NULL,3,'{"at":"2026-12-25T12:42:23.139Z","kind":"task.added","worker":null,"task":"3","message":"added to queue default","state":"queued"}');
INSERT INTO "events" VALUES(15,1798202543139,'task.claimed','w',3,'{"at":"2026-12-25T12:42:23.139Z","kind":"task.claimed","worker":"w","task":"3","message":"attempt 1","state":"running","lease":1}');
INSERT INTO "events" VALUES(16,1798202543139,'worker.state','w',3,'{"at":"2026-12-25T12:42:23.139Z","kind":"worker.state","worker":"w","task":"3","message":"working","state":"working","from":"idle","from_since":"2026-12-25T12:42:23.090Z","hold":null}');
INSERT INTO "events" VALUES(17,1798202543889,'task.prepared','w',3,'{"at":"2026-12-25T12:42:23.889Z","kind":"task.prepared","worker":"w","task":"3","message":"its branch is in /fleet/state/worktrees/w/repo-1a2c73"}');
INSERT INTO "events" VALUES(18,1798202543898,'agent.started','w',3,'{"at":"2026-12-25T12:42:23.898Z","kind":"agent.started","worker":"w","task":"3","message":"agent started as process 275","pid":275}');
INSERT INTO "events" VALUES(19,1798202543938,'worker.reported','w',3,'{"at":"2026-12-25T12:42:23.938Z","kind":"worker.reported","worker":"w","task":"3","message":"ask: Which","lease":1}');
INSERT INTO "events" VALUES(20,1798202543943,'turn.ended','w',3,'{"at":"2026-12-25T12:42:23.943Z","kind":"turn.ended","worker":"w","task":"3","message":"turn ended: completed","account":"command","outcome":"completed","cost_usd":0.0}');
INSERT INTO "events" VALUES(21,1798202543943,'task.needs-human','w',3,'{"at":"2026-12-25T12:42:23.943Z","kind":"task.needs-human","worker":"w","task":"3","message":"asks: Which","state":"needs-human","lease":1}');
INSERT INTO "events" VALUES(22,1798202543943,'task.parked','w',3,'{"at":"2026-12-25T12:42:23.943Z","kind":"task.parked","worker":"w","task":"3","message":"parked until a person answers: its worker has moved on","state":"needs-human"}');
INSERT INTO "events" VALUES(23,1798202543943,'incident.opened',NULL,3,'{"at":"2026-12-25T12:42:23.943Z","kind":"incident.opened","worker":null,"task":"3","message":"task 3: asks: Which\nFix (for you): reveille answer 3 \"…\"","owner":"you","host":"first","severity":"warning","check":"needs-human","subject":"task 3","problem":"asks: Which","fix":"reveille answer 3 \"…\""}');
INSERT INTO "events" VALUES(24,1798202544058,'worker.state','w',NULL,'{"at":"2026-12-25T12:42:24.058Z","kind":"worker.state","worker":"w","task":null,"message":"idle","state":"idle","from":"working","from_since":"2026-12-25T12:42:23.139Z","hold":null}');
INSERT INTO "events" VALUES(25,1798202544188,'task.added',NULL,4,'{"at":"2026-12-25T12:42:24.188Z","kind":"task.added","worker":null,"task":"4","message":"added to queue default","state":"queued"}');
INSERT INTO "events" VALUES(26,1798202544188,'task.claimed','w',4,'{"at":"2026-12-25T12:42:24.188Z","kind":"task.claimed","worker":"w","task":"4","message":"attempt 1","state":"running","lease":1}');
INSERT INTO "events" VALUES(27,1798202544188,'worker.state','w',4,'{"at":"2026-12-25T12:42:24.188Z","kind":"worker.state","worker":"w","task":"4","message":"working","state":"working","from":"idle","from_since":"2026-12-25T12:42:24.058Z","hold":null}');
INSERT INTO "events" VALUES(28,1798202544317,'task.prepared','w',4,'{"at":"2026-12-25T12:42:24.317Z","kind":"task.prepared","worker":"w","task":"4","message":"its branch is in /fleet/state/worktrees/w/repo-1a2c73"}');
INSERT INTO "events" VALUES(29,1798202544333,'agent.started','w',4,'{"at":"2026-12-25T12:42:24.333Z","kind":"agent.started","worker":"w","task":"4","message":"agent started as process 361","pid":361}');
INSERT INTO "events" VALUES(30,1798202544349,'turn.ended','w',4,'{"at":"2026-12-25T12:42:24.349Z","kind":"turn.ended","worker":"w","task":"4","message":"turn ended: failed","account":"command","outcome":"failed","cost_usd":0.0}');
INSERT INTO "events" VALUES(31,1798202544349,'task.failed','w',4,'{"at":"2026-12-25T12:42:24.349Z","kind":"task.failed","worker":"w","task":"4","message":"the command exited with status 1","state":"failed"}');
INSERT INTO "events" VALUES(32,1798202544349,'incident.opened',NULL,NULL,'{"at":"2026-12-25T12:42:24.349Z","kind":"incident.opened","worker":null,"task":null,"message":"queue default: task 4 failed: the command exited with status 1\nFix (for you): reveille tasks --state failed lists them; reveille retry 4 runs it again","owner":"you","host":"first","severity":"warning","check":"failed","subject":"queue default","problem":"task 4 failed: the command exited with status 1","fix":"reveille tasks --state failed lists them; reveille retry 4 runs it again"}');
INSERT INTO "events" VALUES(33,1798202544518,'task.saved','w',4,'{"at":"2026-12-25T12:42:24.518Z","kind":"task.saved","worker":"w","task":"4","message":"uncommitted changes are in refs/reveille/saved/4-503c","state":"failed"}');
INSERT INTO "events" VALUES(34,1798202544518,'worker.state','w',NULL,'{"at":"2026-12-25T12:42:24.518Z","kind":"worker.state","worker":"w","task":null,"message":"idle","state":"idle","from":"working","from_since":"2026-12-25T12:42:24.188Z","hold":null}');
INSERT INTO "events" VALUES(35,1798202544559,'task.added',NULL,5,'{"at":"2026-12-25T12:42:24.559Z","kind":"task.added","worker":null,"task":"5","message":"added to queue default","state":"blocked"}');
INSERT INTO "events" VALUES(36,1798202544574,'task.added',NULL,6,'{"at":"2026-12-25T12:42:24.574Z","kind":"task.added","worker":null,"task":"6","message":"added to queue default","state":"queued"}');
INSERT INTO "events" VALUES(37,1798202544574,'task.claimed','w',6,'{"at":"2026-12-25T12:42:24.574Z","kind":"task.claimed","worker":"w","task":"6","message":"attempt 1","state":"running","lease":1}');
INSERT INTO "events" VALUES(38,1798202544574,'worker.state','w',6,'{"at":"2026-12-25T12:42:24.574Z","kind":"worker.state","worker":"w","task":"6","message":"working","state":"working","from":"idle","from_since":"2026-12-25T12:42:24.518Z","hold":null}');
INSERT INTO "events" VALUES(39,1798202544693,'task.prepared','w',6,'{"at":"2026-12-25T12:42:24.693Z","kind":"task.prepared","worker":"w","task":"6","message":"its branch is in /fleet/state/worktrees/w/repo-1a2c73"}');
INSERT INTO "events" VALUES(40,1798202544705,'agent.started','w',6,'{"at":"2026-12-25T12:42:24.705Z","kind":"agent.started","worker":"w","task":"6","message":"agent started as process 440","pid":440}');
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
INSERT INTO "facts" VALUES('standing ','{"down":false,"up_at":"2026-12-25T12:42:22.300Z"}');
INSERT INTO "facts" VALUES('settings ','{"host":"first","owner":"you","routes":[],"workers":{"w":{"agent":"command","one_shot":true,"exit_within":{"secs":10,"nanos":0},"login_advice":"log the agent in again. For a lasting fix, put an API key","price":null,"account":"command","queues":["default"],"workdir":"/fleet/work","instructions":"","finish":"report","context":"fresh","permissions":"ask","messages_per_hour":30,"heal":{"stall_after":{"secs":600,"nanos":0},"confirm_after":{"secs":30,"nanos":0},"cooldown":{"secs":120,"nanos":0},"max_relaunches":3,"backoff":{"secs":2,"nanos":0},"probe_every":{"secs":900,"nanos":0},"escalate_after":{"secs":1800,"nanos":0},"park_after":{"secs":0,"nanos":0},"tidy_after":{"secs":5,"nanos":0},"background_for":{"secs":3600,"nanos":0},"continue_after":null,"idle_timeout":null},"pane":null,"autostart":true,"digest":2588897561067676407}},"queues":{"default":{"max_attempts":1,"backoff":{"secs":2,"nanos":0},"max_time":null,"max_cost":null,"progress_within":{"secs":3600,"nanos":0},"prefer":[],"spill_after":{"secs":300,"nanos":0},"repo":{"path":"/fleet/work/repo","base":null,"push":null,"setup":null,"shared":false},"verify":null,"on_done":null,"verify_timeout":{"secs":1800,"nanos":0},"max_fixes":3,"review":false,"land":"branch"}},"accounts":{"command":{"max_daily_cost":null,"env_file":null}},"groups":{},"sources":{},"schedules":{},"proposals":{"per_day":20,"max_depth":2},"retention":{"events":{"secs":2592000,"nanos":0},"max_events":2000000,"transcripts":{"secs":1209600,"nanos":0},"tasks":{"secs":2592000,"nanos":0}},"lease":{"secs":60,"nanos":0}}');
INSERT INTO "facts" VALUES('alerts ','{"notices":[],"last_notice":0}');
INSERT INTO "facts" VALUES('proposed','["2026-12-25T00:00:00.000Z",1]');
INSERT INTO "facts" VALUES('incidents','{"failed queue default 0 ":{"finding":{"severity":"warning","check":"failed","subject":"queue default","problem":"task 4 failed: the command exited with status 1","fix":"reveille tasks --state failed lists them; reveille retry 4 runs it again"},"alert":"once","since":"2026-12-25T12:42:24.349Z","host":null},"needs-human task 3 1798202543943 ":{"finding":{"severity":"warning","check":"needs-human","subject":"task 3","problem":"asks: Which","fix":"reveille answer 3 \"…\""},"alert":"once","since":"2026-12-25T12:42:23.943Z","host":null},"proposed tasks 0 ":{"finding":{"severity":"warning","check":"proposed","subject":"tasks","problem":"agents have proposed 1 task","fix":"reveille inbox, then approve or reject them"},"alert":"once","since":"2026-12-25T12:42:22.745Z","host":null}}');
CREATE TABLE replies (seq INTEGER PRIMARY KEY, request TEXT NOT NULL UNIQUE, reply TEXT NOT NULL) STRICT;
INSERT INTO "replies" VALUES(1,'7828a4ce-4086-448a-97d9-1018bd728058','["1"]');
INSERT INTO "replies" VALUES(2,'86c59396-753f-4fc3-86e4-69032e981a3c','["2"]');
INSERT INTO "replies" VALUES(3,'4acead27-5b44-44e5-8588-e6aa61215a7a','["3"]');
INSERT INTO "replies" VALUES(4,'16e8e026-0db8-4edc-994b-638851d26f54','["4"]');
INSERT INTO "replies" VALUES(5,'3a4d7fee-adba-4be9-89c0-aa0f2598815d','["5"]');
INSERT INTO "replies" VALUES(6,'799f882e-7bd4-415d-8777-3682596e12fc','["6"]');
CREATE TABLE tallies (at INTEGER, name TEXT, amount INTEGER NOT NULL, PRIMARY KEY (at, name)) STRICT, WITHOUT ROWID;
INSERT INTO "tallies" VALUES(0,'done default',1);
INSERT INTO "tallies" VALUES(0,'failed default',1);
INSERT INTO "tallies" VALUES(0,'state-seconds idle',277);
INSERT INTO "tallies" VALUES(0,'state-seconds starting',100);
INSERT INTO "tallies" VALUES(0,'state-seconds working',1897);
INSERT INTO "tallies" VALUES(1798202540000,'done',1);
INSERT INTO "tallies" VALUES(1798202540000,'failed',1);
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
INSERT INTO "tasks" VALUES(1,'default','done',0,'',0,NULL,1798202542943,1798202542745,'{"id":"1","terms":{"queue":"default","priority":0,"after":[],"pinned_to":null,"proposed_by":null,"proposed_in":null,"depth":0,"item":null,"schedule":null},"added_at":"2026-12-25T12:42:22.442Z","stage":{"done":{"result":"2\nfirst\n"}},"since":"2026-12-25T12:42:22.943Z","due_since":"2026-12-25T12:42:22.745Z","worker":"w","workdir":null,"host":"","token":1,"attempts":1,"attempt_open":true,"used":{"failures":0,"deaths":0,"fixes":0,"conflicts":0,"time":{"secs":0,"nanos":303000000},"cost":0.0},"cost":0.0,"tokens":{"input":0,"output":0},"begun":true,"reserved":false,"conversation":null,"notes":[],"approved":null,"last_words":"2\nfirst","work":{"site":{"repo":{"path":"/fleet/work/repo","base":null,"push":null,"setup":null,"shared":false},"branch":"1-496a","token":1},"commit":"d0583d4590eeeddb8c0db9b87b04ab88ed59cdb2","dirty":false,"landed":false,"landed_on":null},"delivery":null,"checked":true,"claimants":[]}');
INSERT INTO "tasks" VALUES(2,'default','proposed',0,'',0,NULL,1798202542726,1798202542726,'{"id":"2","terms":{"queue":"default","priority":0,"after":[],"pinned_to":null,"proposed_by":"w","proposed_in":"1","depth":1,"item":null,"schedule":null},"added_at":"2026-12-25T12:42:22.726Z","stage":"proposed","since":"2026-12-25T12:42:22.726Z","due_since":"2026-12-25T12:42:22.726Z","worker":null,"workdir":null,"host":"","token":0,"attempts":0,"attempt_open":false,"used":{"failures":0,"deaths":0,"fixes":0,"conflicts":0,"time":{"secs":0,"nanos":0},"cost":0.0},"cost":0.0,"tokens":{"input":0,"output":0},"begun":false,"reserved":false,"conversation":null,"notes":[],"approved":null,"last_words":"","work":null,"delivery":null,"checked":false,"claimants":[]}');
INSERT INTO "tasks" VALUES(3,'default','needs-human',0,'w',0,NULL,1798202543943,1798202543139,'{"id":"3","terms":{"queue":"default","priority":0,"after":[],"pinned_to":null,"proposed_by":null,"proposed_in":null,"depth":0,"item":null,"schedule":null},"added_at":"2026-12-25T12:42:23.139Z","stage":{"needs_human":{"question":{"asked":"Which"},"parked":true}},"since":"2026-12-25T12:42:23.943Z","due_since":"2026-12-25T12:42:23.139Z","worker":"w","workdir":null,"host":"","token":1,"attempts":1,"attempt_open":true,"used":{"failures":0,"deaths":0,"fixes":0,"conflicts":0,"time":{"secs":0,"nanos":804000000},"cost":0.0},"cost":0.0,"tokens":{"input":0,"output":0},"begun":true,"reserved":true,"conversation":null,"notes":[],"approved":null,"last_words":"","work":{"site":{"repo":{"path":"/fleet/work/repo","base":null,"push":null,"setup":null,"shared":false},"branch":"3-4c23","token":1},"commit":"d0583d4590eeeddb8c0db9b87b04ab88ed59cdb2","dirty":false,"landed":false,"landed_on":null},"delivery":null,"checked":true,"claimants":[]}');
INSERT INTO "tasks" VALUES(4,'default','failed',0,'',0,NULL,1798202544349,1798202544188,'{"id":"4","terms":{"queue":"default","priority":0,"after":[],"pinned_to":null,"proposed_by":null,"proposed_in":null,"depth":0,"item":null,"schedule":null},"added_at":"2026-12-25T12:42:24.188Z","stage":{"failed":{"reason":"the command exited with status 1","by_dependency":false}},"since":"2026-12-25T12:42:24.349Z","due_since":"2026-12-25T12:42:24.188Z","worker":"w","workdir":null,"host":"","token":1,"attempts":1,"attempt_open":true,"used":{"failures":1,"deaths":0,"fixes":0,"conflicts":0,"time":{"secs":0,"nanos":161000000},"cost":0.0},"cost":0.0,"tokens":{"input":0,"output":0},"begun":true,"reserved":false,"conversation":null,"notes":[],"approved":null,"last_words":"","work":{"site":{"repo":{"path":"/fleet/work/repo","base":null,"push":null,"setup":null,"shared":false},"branch":"4-503c","token":1},"commit":"d0583d4590eeeddb8c0db9b87b04ab88ed59cdb2","dirty":true,"landed":false,"landed_on":null},"delivery":null,"checked":true,"claimants":[]}');
INSERT INTO "tasks" VALUES(5,'default','blocked',0,'',0,NULL,1798202544559,1798202544559,'{"id":"5","terms":{"queue":"default","priority":0,"after":["3"],"pinned_to":null,"proposed_by":null,"proposed_in":null,"depth":0,"item":null,"schedule":null},"added_at":"2026-12-25T12:42:24.559Z","stage":"blocked","since":"2026-12-25T12:42:24.559Z","due_since":"2026-12-25T12:42:24.559Z","worker":null,"workdir":null,"host":"","token":0,"attempts":0,"attempt_open":false,"used":{"failures":0,"deaths":0,"fixes":0,"conflicts":0,"time":{"secs":0,"nanos":0},"cost":0.0},"cost":0.0,"tokens":{"input":0,"output":0},"begun":false,"reserved":false,"conversation":null,"notes":[],"approved":null,"last_words":"","work":null,"delivery":null,"checked":false,"claimants":[]}');
INSERT INTO "tasks" VALUES(6,'default','running',0,'',0,NULL,1798202544574,1798202544574,'{"id":"6","terms":{"queue":"default","priority":0,"after":[],"pinned_to":null,"proposed_by":null,"proposed_in":null,"depth":0,"item":null,"schedule":null},"added_at":"2026-12-25T12:42:24.574Z","stage":"running","since":"2026-12-25T12:42:24.574Z","due_since":"2026-12-25T12:42:24.574Z","worker":"w","workdir":null,"host":"","token":1,"attempts":1,"attempt_open":true,"used":{"failures":0,"deaths":0,"fixes":0,"conflicts":0,"time":{"secs":0,"nanos":0},"cost":0.0},"cost":0.0,"tokens":{"input":0,"output":0},"begun":true,"reserved":false,"conversation":null,"notes":[],"approved":null,"last_words":"","work":{"site":{"repo":{"path":"/fleet/work/repo","base":null,"push":null,"setup":null,"shared":false},"branch":"6-51be","token":1},"commit":null,"dirty":false,"landed":false,"landed_on":null},"delivery":null,"checked":true,"claimants":[]}');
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
INSERT INTO "transcripts" VALUES('w',1,1798202542694,1,'{"at":"2026-12-25T12:42:22.694Z","task":"1","speaker":"prompt","text":"reveille propose ''echo idea''; echo first"}');
INSERT INTO "transcripts" VALUES('w',2,1798202542737,1,'{"at":"2026-12-25T12:42:22.737Z","task":"1","speaker":"agent","text":"2"}');
INSERT INTO "transcripts" VALUES('w',3,1798202542745,1,'{"at":"2026-12-25T12:42:22.745Z","task":"1","speaker":"agent","text":"first"}');
INSERT INTO "transcripts" VALUES('w',4,1798202543889,3,'{"at":"2026-12-25T12:42:23.889Z","task":"3","speaker":"prompt","text":"test -n \"$REVEILLE_ANSWER\" || reveille ask Which"}');
INSERT INTO "transcripts" VALUES('w',5,1798202543938,3,'{"at":"2026-12-25T12:42:23.938Z","task":"3","speaker":"system","text":"Recorded. End your turn now; the answer will come as a message."}');
INSERT INTO "transcripts" VALUES('w',6,1798202544317,4,'{"at":"2026-12-25T12:42:24.317Z","task":"4","speaker":"prompt","text":"touch left; false"}');
INSERT INTO "transcripts" VALUES('w',7,1798202544693,6,'{"at":"2026-12-25T12:42:24.693Z","task":"6","speaker":"prompt","text":"(cd /fleet/work/; echo $$ > tool; until test -e go; do sleep 0.05; done); reveille done ''from the journal''"}');
CREATE TABLE workers (name TEXT PRIMARY KEY, record TEXT NOT NULL, link TEXT NOT NULL) STRICT;
INSERT INTO "workers" VALUES('w','{"name":"w","host":"","duty":"serve","paused":false,"off":false,"dormant":false,"restart":false,"kill_order":null,"last_launch":1798202544693,"agent":{"launch":1798202544693,"one_shot":true,"exit_within":{"secs":10,"nanos":0},"account":"command","place":"/fleet/state/worktrees/w/repo-1a2c73","launched_at":"2026-12-25T12:42:24.693Z","pid":440,"phase":{"busy":{"purpose":"task","replied":true,"tools_running":false,"tool_denied":false,"cost":0.0,"requests":[],"asked":false,"interrupted":null,"watch":{"heard_at":"2026-12-25T12:42:24.693Z","measured":null,"measuring":false,"confirmed":false}}},"loaded":{"used":null},"background":0,"calm_at":"1970-01-01T00:00:00.000Z","leftovers":"none","shared":false,"obstacle":null,"proven":true,"digest":2588897561067676407,"credentials":0},"version":null,"unrecognised":0,"job":{"lease":{"task":"6","token":1},"report":null,"unreported_since":null,"nudges":0,"clock":"2026-12-25T12:42:24.574Z"},"errands":{"running":null,"claimed":false,"prepared":true,"place":"/fleet/state/worktrees/w/repo-1a2c73","unshelved":["6",{"repo":{"path":"/fleet/work/repo","base":null,"push":null,"setup":null,"shared":false},"branch":"6-51be","token":1},false],"snag":null},"chat":{"conversation":null,"interrupted_by":null,"last_turn":"2026-12-25T12:42:24.349Z","question":null},"inbox":{"messages":[],"sent":0,"opening":0,"delayed":0,"ruling":null,"written":["1970-01-01T00:00:00.000Z",0]},"trouble":null,"tries":{"relaunches":0,"last_relaunch":null,"retries":0,"stalls":0,"overflows":0,"replies_since_overflow":1,"excused":false},"state":"working","since":"2026-12-25T12:42:24.574Z","hold":null,"recovered_at":"1970-01-01T00:00:00.000Z"}','{"read":{"launch":1798202544693,"seq":3},"run":{"launch":1798202544693,"token":"9ddd859f8086388ac9b0815353d1045b","session":{"command":{"stdout":"","dropped":0,"stderr":""}},"applied":3,"orders":[]}}');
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
COMMIT;
PRAGMA user_version = 1;
