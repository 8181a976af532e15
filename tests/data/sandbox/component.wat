;; A flat_map with no output, as a component. It misbehaves by the first letter of a call's first record.
(component
  (import "wasi:io/poll@0.2.0" (instance $poll
    (export "pollable" (type $pollable (sub resource)))
    (export "[method]pollable.block" (func (param "self" (borrow $pollable))))))
  (alias export $poll "pollable" (type $pollable))
  (import "wasi:clocks/monotonic-clock@0.2.0" (instance $clock
    (alias outer 1 $pollable (type $outer))
    (export "pollable" (type $pollable (eq $outer)))
    (export "subscribe-duration" (func (param "when" u64) (result (own $pollable))))))
  (import "wasi:cli/exit@0.2.0" (instance $exit (export "exit" (func (param "status" (result))))))
  (core func $block (canon lower (func $poll "[method]pollable.block")))
  (core func $alarm (canon lower (func $clock "subscribe-duration")))
  (core func $exit (canon lower (func $exit "exit")))

  (core module $guest
    (import "" "block" (func $block (param i32)))
    (import "" "alarm" (func $alarm (param i64) (result i32)))
    (import "" "exit" (func $exit (param i32)))
    (memory (export "memory") 64)
    (data (i32.const 64) "{\"abi\":1,\"functions\":[{\"name\":\"f\",\"kind\":\"flat_map\","
      "\"input\":\"text\",\"output\":\"text\"}]}")
    (func $list (param $start i32) (param $len i32) (result i32)
      (i32.store (i32.const 0) (local.get $start))
      (i32.store (i32.const 4) (local.get $len))
      (i32.const 0))
    (func $is (param $letter i32) (result i32)
      (i32.eq (i32.load8_u (i32.const 1036)) (local.get $letter)))
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1024))
    (func (export "manifest") (result i32) (call $list (i32.const 64) (i32.const 85)))
    (func (export "call") (param i32 i32 i32 i32) (result i32)
      (if (call $is (i32.const 0x6e)) (then (call $block (call $alarm (i64.const 1_000_000))))) ;; nap
      (if (call $is (i32.const 0x73)) (then (call $block (call $alarm (i64.const -1))))) ;; sleep
      (if (call $is (i32.const 0x68)) (then (loop $hoard (drop (call $alarm (i64.const 0))) (br $hoard))))
      (if (call $is (i32.const 0x6c)) (then (loop $loop (br $loop))))
      (if (call $is (i32.const 0x67)) (then (drop (memory.grow (i32.const 200))))) ;; grow
      (if (call $is (i32.const 0x65)) (then (call $exit (i32.const 1))))
      (if (call $is (i32.const 0x66)) (then (return (call $list (i32.const 0) (i32.const 3_000_000))))) ;; flood
      (if (call $is (i32.const 0x6f)) (then (return (call $list (i32.const -16) (i32.const 8))))) ;; outside
      (if (call $is (i32.const 0x6a)) (then (return (call $list (i32.const 64) (i32.const 30))))) ;; junk
      (call $list (i32.const 0) (i32.const 0))))
  (core instance $guest (instantiate $guest (with "" (instance
    (export "block" (func $block)) (export "alarm" (func $alarm)) (export "exit" (func $exit))))))

  (func (export "manifest") (result string)
    (canon lift (core func $guest "manifest") (memory (core memory $guest "memory"))))
  (func (export "call") (param "function" u32) (param "op" u32) (param "frames" (list u8)) (result (list u8))
    (canon lift (core func $guest "call") (memory (core memory $guest "memory"))
      (realloc (core func $guest "realloc")))))
