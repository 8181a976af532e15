// The JSON of `/status`, for the type checker. The Rust types of the same names describe each field.

interface Status {
  name: string;
  state: "running" | "stopping" | "finished" | "failed";
  uptime_seconds: number;
  steps: StepStatus[];
  chains: ChainStatus[];
  modules: { name: string; hash: string }[];
  swaps: SwapStatus[];
  recent_errors: ErrorStatus[];
  checkpoint: { id: number; time: number; bytes: Record<string, number> } | null;
  workers: { pid: number; subtasks: string[] }[];
  restarts: number;
}

interface StepStatus {
  id: string;
  kind: string;
  function: string;
  module_hash: string | null;
  inputs: string[];
  parallelism: number;
  records: number;
  rate: number;
  errors: number;
  late: number;
  state_entries: number;
  state_bytes: number | null;
  guest_seconds: number;
  backpressure: number;
  watermark: number | null;
  watermark_held_by: string | null;
  latency: { markers: number; p50_ms: number; p99_ms: number; max_ms: number } | null;
  progress: { read_bytes: number; total_bytes: number } | null;
}

interface ChainStatus {
  operators: string[];
  inputs: EdgeStatus[];
  subtasks: SubtaskStatus[];
}

interface EdgeStatus {
  chain: number;
  partitioner: string;
  output: string | null;
}

interface SubtaskStatus {
  rate: number;
  backpressure: number;
  finished: boolean;
}

interface SwapStatus {
  time: number;
  module: string;
  from: string;
  to: string;
  refused: string | null;
}

interface ErrorStatus {
  time: number;
  step: string;
  error: string;
  input: string | null;
}
