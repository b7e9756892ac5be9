// Version 1 of the schema in docs/reports.md. Within a version, fields and listed values are only added.

export interface Report {
  schema_version: number;
  tool_version: string;
  inputs: [InputReport];
  failures: [];
}

export interface Change {
  before: number;
  after: number;
}

/** Of one function body, or summed over all. */
export interface CodeStatistics {
  code_bytes: Change;
  padding_bytes: number;
  locals: Change;
  locals_lower_bound: number;
  accesses: Change;
  one_byte_accesses: Change;
}

export interface InputReport extends CodeStatistics {
  path: string;
  component: boolean;
  file_bytes: Change;
  gzip_bytes: Change;
  brotli_bytes: Change;
  brotli_quality: number;
  notes: Note[];
  functions: FunctionReport[];
}

export interface FunctionReport extends CodeStatistics {
  module: number;
  index: number;
  name: string | null;
  demangled_name: string | null;
  parameters: number;
  outcome: "rewritten" | "unchanged" | "unclassified" | "unproved" | "over_budget";
  reason: string | null;
  coarse: boolean;
}

export interface Note {
  kind: "stripped" | "unknown" | "index_dropped" | "dropped" | "malformed" | "source_map_missing";
  module: number | null;
  section: string;
  message: string;
}
