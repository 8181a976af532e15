;; Echoes every record, except that it does some mischief on one whose value starts with `!`.
;; Memory: cursor at 0, scratch from 16, text at 1024, manifest at 8192, input at 64 KiB, reply at 1 MiB.
(module
  (import "wasmill" "log" (func $log (param i32 i32 i32)))
  (import "wasmill" "fail" (func $fail (param i32 i32)))
  {items}
  (memory (export "memory") 64)
  (data (i32.const 1024) "{text}")
  (data (i32.const 8192) "{manifest}")
  (global $index (mut i32) (i32.const 0))
  (global $last (mut i32) (i32.const 0)) ;; the reply's last frame
  (global $end (mut i32) (i32.const 0))
  (global $time (mut i64) (i64.const 0)) ;; for frames with the TIME flag

  (func (export "wasmill_manifest") (result i64)
    (i64.or (i64.const 0x2000_0000_0000) (i64.const {manifest_len})))
  (func (export "wasmill_buffer") (param i32) (result i32) (i32.const {buffer}))

  ;; Answers the input in hand with a frame whose value is `len` bytes from `from`.
  (func $frame (param $tag i32) (param $flags i32) (param $from i32) (param $len i32)
    (local $value i32)
    (global.set $last (global.get $end))
    (i32.store8 (global.get $last) (local.get $tag))
    (i32.store8 offset=1 (global.get $last) (local.get $flags))
    (i32.store16 offset=2 (global.get $last) (global.get $index))
    (i32.store offset=4 (global.get $last) (i32.const 0))
    (i32.store offset=8 (global.get $last) (local.get $len))
    (i64.store offset=12 (global.get $last) (global.get $time))
    (local.set $value (call $past_time (global.get $last)))
    (memory.copy (local.get $value) (local.get $from) (local.get $len))
    (global.set $end (i32.add (local.get $value) (local.get $len))))

  (func $past_time (param $frame i32) (result i32)
    (i32.add (local.get $frame)
      (select (i32.const 20) (i32.const 12)
        (i32.and (i32.load8_u offset=1 (local.get $frame)) (i32.const 4)))))

  (func (export "wasmill_call") (param i32) (param $op i32) (param $size i32) (result i64)
    (local $at i32) (local $value i32) (local $len i32) (local $next i32) (local $n i32)
    (local.set $at (i32.const 0x10000))
    (global.set $end (i32.const 0x100000))
    (global.set $index (i32.const 0))
    (if (i32.eqz (local.get $op)) (then {open} (return (i64.const 0))))
    (loop $frames
      (i32.store (i32.const 0) (global.get $index))
      (local.set $value (i32.add (call $past_time (local.get $at)) (i32.load offset=4 (local.get $at))))
      (local.set $len (i32.load offset=8 (local.get $at)))
      (local.set $next (i32.add (local.get $value) (local.get $len)))
      (if (i32.and (i32.load8_u offset=1 (local.get $at)) (i32.const 8))
        (then (local.set $next
          (i32.add (i32.add (local.get $next) (i32.const 4)) (i32.load (local.get $next))))))
      (if (i32.eqz (i32.load8_u (local.get $at)))
        (then (if (i32.eq (i32.load8_u (local.get $value)) (i32.const 33))
          (then {mischief})
          (else (call $frame {echo} (i32.const 0) (local.get $value) (local.get $len))))))
      (if (i32.eq (i32.load8_u (local.get $at)) (i32.const 82)) (then {on_timer}))
      (global.set $index (i32.add (global.get $index) (i32.const 1)))
      (local.set $at (local.get $next))
      (br_if $frames (i32.lt_u (local.get $at) (i32.add (i32.const 0x10000) (local.get $size)))))
    (i64.add (i64.const 0x10_0000_0000_0000)
      (i64.extend_i32_u (i32.sub (global.get $end) (i32.const 0x100000))))))
