// What the page reads of the shapes in crates/api/src/view.rs.

interface Hold { reason: string; ended_by: string }
interface FleetWorker { name: string; state: string; since: string; task: string | null; hold: Hold | null; paused: boolean }
interface Queue { name: string; project: string; tasks: Record<string, number> }
interface Account { name: string; hold: Hold | null; resets_at: string | null; used_percent: number | null; cost_today_usd: number }
interface Host { name: string; silent: boolean; down: boolean }
interface Status { workers: FleetWorker[]; queues: Queue[]; accounts: Account[]; hosts: Host[]; projects: { name: string }[] }
interface Finding { severity: string; subject: string; problem: string; fix: string }
interface Doctor { healthy: boolean; findings: Finding[] }
interface InboxItem { kind: string; subject: string; text: string; fix: string }
interface Overview { status: Status; doctor: Doctor; inbox: InboxItem[] }
interface Concern { kind: string; detail: string }
interface Task { id: string; state: string; text: string; worker: string | null; result: string | null; hold: Hold | null; work: { branch: string } | null; concerns: Concern[]; explanation: string | null; pull_request: { url: string; state: string } | null }
interface Span { state: string; from: string; to: string; seq: number | null; ended_by: string | null }
interface Lane { worker: string; spans: Span[] }
interface Point { at: string; done: number; failed: number; cost_usd: number }
interface Series { since: string; until: string; step_ms: number; points: Point[] }
interface LogEvent { at: string; kind: string; message: string }
interface TranscriptLine { at: string; speaker: string; text: string }
interface Link { subject: string; state: string; explanation: string }
