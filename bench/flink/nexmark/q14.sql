SELECT auction, bidder, price * 0.908 AS price,
  CASE
    WHEN HOUR(utc) BETWEEN 8 AND 18 THEN 'dayTime'
    WHEN HOUR(utc) NOT BETWEEN 7 AND 19 THEN 'nightTime'
    ELSE 'otherTime'
  END AS bidTimeType,
  `dateTime`, extra, count_char(extra, 'c') AS c_counts
FROM dated_bid
WHERE price * 0.908 > 1000000 AND price * 0.908 < 50000000
