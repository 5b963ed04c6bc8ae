DO $$ BEGIN
    CREATE TYPE order_status AS ENUM ('placed', 'paid', 'shipped');
EXCEPTION WHEN duplicate_object THEN NULL;
END $$;

CREATE TABLE IF NOT EXISTS orders (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- The client chooses it, so a request that is sent twice makes one order.
    reference uuid NOT NULL UNIQUE,
    customer varchar(40) NOT NULL,
    status order_status NOT NULL DEFAULT 'placed',
    note text,
    revision integer NOT NULL DEFAULT 1
);

CREATE TABLE IF NOT EXISTS order_lines (
    order_id bigint REFERENCES orders ON DELETE CASCADE,
    sku text,
    quantity integer NOT NULL CONSTRAINT positive_quantity CHECK (quantity > 0),
    price numeric(12,2) NOT NULL,
    PRIMARY KEY (order_id, sku)
);

-- An outbox: each event commits with the change that it tells of.
CREATE TABLE IF NOT EXISTS order_events (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    order_id bigint NOT NULL,
    -- NULL if the order is new.
    old_status order_status,
    -- NULL if the order was deleted.
    new_status order_status
);
