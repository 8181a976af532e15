-- The files of the folder ${NEXMARK}. Times stay epoch milliseconds, as they do in Wasmill's jobs.
CREATE TABLE person (
  id BIGINT, name STRING, emailAddress STRING, creditCard STRING, city STRING, state STRING,
  `dateTime` BIGINT, extra STRING
) WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '${NEXMARK}/person.jsonl');

CREATE TABLE auction (
  id BIGINT, itemName STRING, description STRING, initialBid BIGINT, reserve BIGINT,
  `dateTime` BIGINT, expires BIGINT, seller BIGINT, category BIGINT, extra STRING
) WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '${NEXMARK}/auction.jsonl');

CREATE TABLE bid (
  auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING,
  `dateTime` BIGINT, extra STRING
) WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '${NEXMARK}/bid.jsonl');

CREATE TABLE side_input (key BIGINT, `value` STRING) WITH (
  'connector.type' = 'filesystem', 'connector.path' = '${NEXMARK}/side_input.csv',
  'format.type' = 'csv', 'format.ignore-first-line' = 'true'
);

-- Only the queries that need event time pay for it. With the extra 2 ms, a record that is a full
-- 4 s behind is still in time for its window, and for a session that it touches.
CREATE TABLE timed_person (
  ts AS TO_TIMESTAMP_LTZ(`dateTime`, 3), WATERMARK FOR ts AS ts - INTERVAL '4.002' SECOND
) LIKE person;

CREATE TABLE timed_auction (
  ts AS TO_TIMESTAMP_LTZ(`dateTime`, 3), WATERMARK FOR ts AS ts - INTERVAL '4.002' SECOND
) LIKE auction;

CREATE TABLE timed_bid (
  ts AS TO_TIMESTAMP_LTZ(`dateTime`, 3), WATERMARK FOR ts AS ts - INTERVAL '4.002' SECOND
) LIKE bid;

CREATE VIEW dated_bid AS
SELECT *, CAST(TO_TIMESTAMP_LTZ(`dateTime`, 3) AS TIMESTAMP(3)) AS utc FROM bid;
