package config

// StoreKind is the database that holds a store, by the name that people know it under.
type StoreKind string

// The kinds of store. SQLite is a file in the data folder, and the others are servers that gateways share.
const (
	SQLiteStore   StoreKind = "SQLite"
	RedisStore    StoreKind = "Redis"
	PostgresStore StoreKind = "PostgreSQL"
)

// StoreKind returns the kind of store that the config chooses.
func (c *Config) StoreKind() StoreKind {
	switch {
	case c.Redis != nil:
		return RedisStore
	case c.Postgres != nil:
		return PostgresStore
	}
	return SQLiteStore
}

func (c *Config) checkStore(d *decoder, n *node) {
	const needsSecret = `%s needs a top-level "secret", the same on every replica; add secret: "${GATEWAY_SECRET}"`
	switch {
	case c.Redis != nil && c.Postgres != nil:
		d.addf(c.Postgres.Pos.Line, "postgres and redis exclude each other; remove one of the two")
	case n.has("secret"):
	case c.Redis != nil:
		d.addf(c.Redis.Pos.Line, needsSecret, "redis")
	case c.Postgres != nil:
		d.addf(c.Postgres.Pos.Line, needsSecret, "postgres")
	}
}
