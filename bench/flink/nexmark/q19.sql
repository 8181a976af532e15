WITH ranked AS (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS rank_number FROM bid
)
SELECT * FROM ranked WHERE rank_number <= 10
