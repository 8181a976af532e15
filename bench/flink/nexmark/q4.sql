WITH highest AS (
  SELECT a.category, MAX(b.price) AS price
  FROM auction a JOIN bid b ON b.auction = a.id AND b.`dateTime` BETWEEN a.`dateTime` AND a.expires
  GROUP BY a.id, a.category
)
SELECT category, AVG(price) AS `final` FROM highest GROUP BY category
