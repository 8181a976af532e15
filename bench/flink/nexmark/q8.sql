WITH joined AS (
  SELECT id, name, window_start, window_end
  FROM TABLE(TUMBLE(TABLE timed_person, DESCRIPTOR(ts), INTERVAL '10' SECOND))
  GROUP BY id, name, window_start, window_end
), sellers AS (
  SELECT seller, window_start, window_end
  FROM TABLE(TUMBLE(TABLE timed_auction, DESCRIPTOR(ts), INTERVAL '10' SECOND))
  GROUP BY seller, window_start, window_end
)
SELECT p.id, p.name, p.window_start AS starttime
FROM joined p JOIN sellers s
  ON p.id = s.seller AND p.window_start = s.window_start AND p.window_end = s.window_end
