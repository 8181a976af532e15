CREATE TABLE orders (
    id serial PRIMARY KEY,
    customer text NOT NULL,
    amount numeric(12, 2) NOT NULL
);

-- Has each update and delete come with the whole old row, so that the job can subtract it.
ALTER TABLE orders REPLICA IDENTITY FULL;

CREATE TABLE totals (
    customer text PRIMARY KEY,
    orders bigint NOT NULL,
    total numeric(14, 2) NOT NULL
);

INSERT INTO orders (customer, amount) VALUES ('ada', 10.50), ('ada', 4.25), ('bob', 99.00);
