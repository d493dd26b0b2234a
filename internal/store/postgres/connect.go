package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/puddle/v2"

	"toolgate/config"
	"toolgate/internal/store"
)

const (
	// timeout bounds a connection to each host, and an attempt at a small commit.
	timeout = store.Patience + time.Second
	// grace lets a query end by itself after its caller has left. Cutting it short costs the connection.
	grace = 50 * time.Millisecond
)

var errURL = errors.New("postgres.url must be postgres://[user[:password]@]host[:port][/database][?name=value]; " +
	"percent-encode the user and the password, or give the password as postgres.password")

// parseURL never passes on an error about text that might hold the password.
func parseURL(text string) (*pgconn.Config, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	credentials, place, found := strings.Cut(rest, "@")
	if !found {
		credentials, place = "", rest
	}
	// With a bare "/", "?" or "@" in the password, part of it would be taken for a host or a database.
	if scheme != "postgres" && scheme != "postgresql" || strings.ContainsAny(credentials, "/?") || strings.Contains(place, "@") {
		return nil, errURL
	}
	if parsed, err := pgconn.ParseConfig(scheme + "://" + rest); err == nil {
		// Errors quote these two, which take in the password if a separator before it is mistyped or encoded.
		if strings.Contains(parsed.User, ":") && parsed.Password == "" || strings.Contains(strings.ToLower(parsed.User+parsed.Database), "password=") {
			return nil, errURL
		}
		return parsed, nil
	}
	// What stands in for a port may be a password whose host was left out.
	public := scheme + "://" + place
	if _, err := url.Parse(public); err == nil && !strings.Contains(strings.ToLower(public), "password") {
		_, err := pgconn.ParseConfig(public)
		if fault, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			fault.ConnString = "postgres.url" // The message quotes it.
			return nil, fault
		}
	}
	return nil, errURL
}

// server makes connections.
type server struct {
	settings *pgconn.Config
	password config.Secret
	// hangUp closes every socket, even those that the driver is still taking leave of.
	hangUp context.CancelFunc
}

func newServer(cfg *config.PostgreSQL) (*server, error) {
	settings, err := parseURL(cfg.URL.Value())
	if err != nil {
		return nil, err
	}
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, timeout)
	settings.RuntimeParams["application_name"] = cmp.Or(settings.RuntimeParams["application_name"], "toolgate")
	if settings.ValidateConnect == nil {
		settings.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	settings.BuildContextWatcherHandler = func(c *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.DeadlineContextWatcherHandler{Conn: c.Conn(), DeadlineDelay: grace}
	}
	life, hangUp := context.WithCancel(context.Background())
	dial := settings.DialFunc
	settings.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		c, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return socket{c, context.AfterFunc(life, func() { c.Close() })}, nil
	}
	return &server{settings: settings, password: cfg.Password, hangUp: hangUp}, nil
}

// socket is closed along with the store, unless it is closed before.
type socket struct {
	net.Conn
	forget func() bool
}

func (s socket) Close() error {
	s.forget()
	return s.Conn.Close()
}

func (s *server) address() string {
	_, address := pgconn.NetworkAddress(s.settings.Host, s.settings.Port)
	return address
}

// conn is a connection to the primary.
type conn struct {
	*pgconn.PgConn
	// unreplicated says that a commit on it has stopped waiting for a synchronous standby.
	unreplicated bool
}

// connect returns a new connection. Notifications on it go to notified, which may be nil.
func (s *server) connect(ctx context.Context, notified pgconn.NotificationHandler) (*conn, error) {
	c, settings := &conn{}, s.settings.Copy()
	// It is read for each connection, so that a password in a file can change.
	settings.Password = cmp.Or(s.password.Value(), settings.Password)
	settings.OnNotification = notified
	settings.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		// The message is translated and its code is a general one, but the routine's name is neither.
		c.unreplicated = c.unreplicated || notice.Routine == "SyncRepWaitForLSN"
	}
	var err error
	c.PgConn, err = pgconn.ConnectConfig(ctx, settings)
	switch {
	case errors.Is(err, pgconn.ErrStandbyConnection):
		return nil, fmt.Errorf("it is a standby; give the address of its primary: %w", err)
	case sqlState(err) == undefinedObject:
		// The driver passes on each parameter that it does not know as a setting of the server.
		return nil, fmt.Errorf("%w; remove that parameter from postgres.url", err)
	}
	return c, err
}

func (c *conn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	c.Close(ctx)
}

// errUnreplicated is for a transaction that the server has committed without waiting for its standby.
var errUnreplicated = errors.New("the wait for a synchronous standby was cancelled")

// run sends statements as one transaction, and returns the rows of each once that has committed.
func (c *conn) run(ctx context.Context, statements ...statement) ([][]row, error) {
	var batch pgconn.Batch
	for _, s := range statements {
		batch.ExecParams(s.sql, s.args, nil, binaryFormat, binaryFormat)
	}
	c.unreplicated = false
	results, err := c.ExecBatch(ctx, &batch).ReadAll()
	if err != nil {
		return nil, err
	}
	if c.unreplicated {
		return nil, errUnreplicated
	}
	rows := make([][]row, len(results))
	for i, result := range results {
		rows[i] = result.Rows
	}
	return rows, nil
}

type pool struct{ *puddle.Pool[*conn] }

func (s *server) newPool(size int32) pool {
	p, _ := puddle.NewPool(&puddle.Config[*conn]{ // It fails only for a size below 1.
		Constructor: func(ctx context.Context) (*conn, error) { return s.connect(ctx, nil) },
		Destructor:  (*conn).close,
		MaxSize:     size,
	})
	return pool{p}
}

// use lends a connection to work. If it cannot get one, it does not call work.
func (p pool) use(ctx context.Context, work func(*conn) error) error {
	lent, err := p.Acquire(ctx)
	if err != nil {
		return err
	}
	err = work(lent.Value())
	// If the server is read-only, a new connection may find a primary or find the setting lifted.
	if lent.Value().IsClosed() || sqlState(err) == readOnlyTransaction {
		lent.Destroy()
	} else {
		lent.Release()
	}
	return err
}

// close takes leave of the server on idle connections, and cuts the others.
func (s *server) close(pools ...pool) {
	for _, p := range pools {
		for _, idle := range p.AcquireAllIdle() {
			idle.Value().close()
			idle.Destroy()
		}
	}
	s.hangUp()
	for _, p := range pools {
		p.Close()
	}
}

// The SQLSTATE codes that the store tells apart.
const (
	readOnlyTransaction = "25006"
	undefinedObject     = "42704"
	diskFull            = "53100"
	limitExceeded       = "54000"
	lockTimedOut        = "55P03"
)

// endedSession reports whether the server sent an error that ends more than the statement.
func endedSession(err error) bool {
	sent, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (sent.SeverityUnlocalized == "FATAL" || sent.SeverityUnlocalized == "PANIC")
}

// sqlState returns the code of an error that the server sent, or "".
func sqlState(err error) string {
	if sent, ok := errors.AsType[*pgconn.PgError](err); ok {
		return sent.Code
	}
	return ""
}
