;; A module of ABI version 1. Every later release must run it, so never change it.
;;   length  gives a line's length, and fails an empty line
;;   add     sums numbers
;;   tally   keeps a key's sum in its state, and gives it when a timer at the end of time fires
;; Memory: the manifest at 0, an error's text at 512, input at 64 KiB, the reply at 1 MiB.
(module
  (memory (export "memory") 64)
  (data (i32.const 0)
    "{\"abi\":1,\"functions\":["
    "{\"name\":\"length\",\"kind\":\"flat_map\",\"input\":\"text\",\"output\":\"i64\"},"
    "{\"name\":\"add\",\"kind\":\"reduce\",\"input\":\"i64\",\"output\":\"i64\"},"
    "{\"name\":\"tally\",\"kind\":\"process\",\"input\":\"i64\",\"output\":\"i64\",\"state\":\"i64\"}]}")
  (data (i32.const 512) "is empty")
  (global $input (mut i32) (i32.const 0))
  (global $end (mut i32) (i32.const 0))

  (func (export "wasmill_manifest") (result i64) (i64.const 226))
  (func (export "wasmill_buffer") (param i32) (result i32) (i32.const 0x10000))

  ;; Answers the input in hand with a header and eight bytes.
  (func $answer (param $tag i32) (param $flags i32) (param $len i32) (param $bytes i64)
    (i32.store8 (global.get $end) (local.get $tag))
    (i32.store8 offset=1 (global.get $end) (local.get $flags))
    (i32.store16 offset=2 (global.get $end) (global.get $input))
    (i32.store offset=4 (global.get $end) (i32.const 0))
    (i32.store offset=8 (global.get $end) (local.get $len))
    (i64.store offset=12 (global.get $end) (local.get $bytes))
    (global.set $end (i32.add (global.get $end) (i32.const 20))))

  (func $value (param $tag i32) (param $value i64)
    (call $answer (local.get $tag) (i32.const 0) (i32.const 8) (local.get $value)))

  ;; Sets an event-time timer with no tag.
  (func $timer (param $time i64)
    (call $answer (i32.const 82) (i32.const 4) (i32.const 1) (local.get $time))
    (i32.store8 (global.get $end) (i32.const 0))
    (global.set $end (i32.add (global.get $end) (i32.const 1))))

  (func (export "wasmill_call") (param $function i32) (param $op i32) (param $size i32) (result i64)
    (local $at i32) (local $tag i32) (local $flags i32) (local $len i32) (local $value i64)
    (local $sum i64)
    (if (i32.eqz (local.get $op)) (then (return (i64.const 0))))
    (local.set $at (i32.const 0x10000))
    (global.set $end (i32.const 0x100000))
    (global.set $input (i32.const 0))
    (loop $frames
      (local.set $tag (i32.load8_u (local.get $at)))
      (local.set $flags (i32.load8_u offset=1 (local.get $at)))
      (local.set $len (i32.load offset=8 (local.get $at)))
      ;; Past the header, the timestamp and the key; then past the value and the attributes.
      (local.set $at (i32.add (i32.add (local.get $at) (i32.load offset=4 (local.get $at)))
        (select (i32.const 20) (i32.const 12) (i32.and (local.get $flags) (i32.const 4)))))
      (local.set $value (select (i64.load (local.get $at)) (i64.const 0) (local.get $len)))
      (local.set $at (i32.add (local.get $at) (local.get $len)))
      (if (i32.and (local.get $flags) (i32.const 8))
        (then (local.set $at (i32.add (i32.add (local.get $at) (i32.const 4)) (i32.load (local.get $at))))))

      (if (i32.eq (local.get $tag) (i32.const 80)) (then (local.set $sum (local.get $value))))
      (if (i32.eq (local.get $tag) (i32.const 82)) (then (call $value (i32.const 0) (local.get $sum))))
      (if (i32.eqz (local.get $tag))
        (then (if (local.get $function)
          (then
            (local.set $sum (i64.add (local.get $sum) (local.get $value)))
            (call $value (i32.const 80) (local.get $sum))
            (if (i32.eq (local.get $function) (i32.const 2))
              (then (call $timer (i64.const 200_000_000_000_000)))))
          (else (if (local.get $len)
            (then (call $value (i32.const 0) (i64.extend_i32_u (local.get $len))))
            (else (call $value (i32.const 84) (i64.load (i32.const 512)))))))))
      (global.set $input (i32.add (global.get $input) (i32.const 1)))
      (br_if $frames (i32.lt_u (local.get $at) (i32.add (i32.const 0x10000) (local.get $size)))))
    (i64.add (i64.const 0x10_0000_0000_0000)
      (i64.extend_i32_u (i32.sub (global.get $end) (i32.const 0x100000))))))
