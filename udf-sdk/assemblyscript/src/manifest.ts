// What the module tells the host about itself. These classes are written as JSON.

export class Manifest {
  abi: i32 = 1;
  functions: FunctionInfo[] = [];
}

export class FunctionInfo {
  inputs: string[] = [];
  outputs: OutputInfo[] = [];
  state: string | null = null;
  states: StateInfo[] = [];
  state_version: u32 = 1;
  migrates_from: Set<u32> = new Set<u32>();
  associative: bool = false;
  merge: bool = false;

  constructor(
    public name: string,
    public kind: string,
    public input: string,
    public output: string,
  ) {}
}

export class OutputInfo {
  constructor(
    public name: string,
    public type: string,
  ) {}
}

export class StateInfo {
  migrates: bool = false;

  constructor(
    public name: string,
    public kind: string,
    public key: string | null,
    public type: string,
  ) {}
}
