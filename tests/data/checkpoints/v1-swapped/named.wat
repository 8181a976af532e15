;; The job's own module, which drops every record. The checkpoint has its hash, so never change it.
;; Nothing in it has a name, so that every assembler gives the same bytes.
(module
  (memory (export "memory") 2)
  (data (i32.const 0) "{\"abi\":1,\"functions\":[{\"name\":\"f\",\"kind\":\"flat_map\","
    "\"input\":\"text\",\"output\":\"text\"}]}")
  (func (export "wasmill_manifest") (result i64) (i64.const 85))
  (func (export "wasmill_buffer") (param i32) (result i32) (i32.const 1024))
  (func (export "wasmill_call") (param i32 i32 i32) (result i64) (i64.const 0)))
