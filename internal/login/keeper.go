// Package login gets and keeps the tokens of MCP servers that want a person to log in.
//
// The gateway is the OAuth client. `gateway login` only opens a browser and passes on what that
// brings back, so no token or client secret ever crosses the admin API.
package login

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/active"
	"toolgate/internal/display"
	"toolgate/internal/pause"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/schedule"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// Keeper has every upstream's login. It is safe for concurrent use.
type Keeper struct {
	db    *txn.DB
	book  *ledger.Ledger
	setup func() *active.Setup
	life  *schedule.Lifetime

	mu sync.Mutex
	// lastRead has each upstream's login as the store last gave it, which Tend keeps within a second.
	lastRead map[string]*records.Login
}

// New returns a Keeper over a store. Setup returns the setup in force.
func New(db *txn.DB, book *ledger.Ledger, setup func() *active.Setup, life *schedule.Lifetime) *Keeper {
	return &Keeper{db: db, book: book, setup: setup, life: life, lastRead: map[string]*records.Login{}}
}

// read returns an upstream's login, or nil. If the store fails, it returns the last that was read with the error.
func (k *Keeper) read(ctx context.Context, name string) (*records.Login, error) {
	l, err := records.Logins.ReadOne(ctx, k.db, name)
	k.mu.Lock()
	defer k.mu.Unlock()
	if err == nil {
		k.lastRead[name] = l
	}
	return k.lastRead[name], err
}

// Status is what people may know of an upstream's login.
type Status struct {
	Upstream string
	// Need is empty while the login is in order.
	Need records.LoginNeed
	// Reviewer and At are zero if no login is in use.
	Reviewer string
	At       time.Time
	// Renews says that the server has given a refresh token. If not, the login ends at ExpiresAt, unless that is zero.
	Renews    bool
	ExpiresAt time.Time
	// RefreshFailing says that there is no token to send, and that refreshes have failed and are being tried again.
	RefreshFailing bool
}

func statusOf(up *config.Upstream, l *records.Login, now time.Time) Status {
	s := Status{Upstream: up.Name, Need: needOf(up, l, now)}
	if isFor(up, l) {
		s.Reviewer, s.At, s.ExpiresAt = l.Reviewer, l.At, l.ExpiresAt
		s.Renews = s.Need == "" && (l.RefreshToken != "" || l.Claim != nil)
		s.RefreshFailing = s.Renews && l.Failures > 0 && !isUsable(l, now)
	}
	return s
}

// Statuses lists the upstreams that take a login, of those that a reviewer may see.
func (k *Keeper) Statuses(ctx context.Context, r approvals.Reviewer) (found []Status, _ error) {
	cfg := k.setup().Config
	names := upstreamsOf(cfg)
	if len(names) == 0 {
		return nil, nil
	}
	logins, err := records.Logins.Read(ctx, k.db, names...)
	seen := pause.NamesFor(cfg, r).Upstreams
	for i, l := range logins {
		if slices.Contains(seen, names[i]) {
			found = append(found, statusOf(cfg.Upstreams[names[i]], l, txn.Now()))
		}
	}
	return found, err
}

func takesLogin(up *config.Upstream) bool { return up.Auth != nil && up.Auth.Login != nil }

// upstreamsOf names those that take a login, in order.
func upstreamsOf(cfg *config.Config) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.Upstreams)), func(name string) bool { return !takesLogin(cfg.Upstreams[name]) })
}

// settingsOf digests what a login is good for.
func settingsOf(up *config.Upstream) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q", up.URL.Parsed, up.Auth.Login.ClientID, slices.Sorted(slices.Values(up.Auth.Login.Scopes))))
}

// isFor reports whether a stored login, which may be nil, was made for an upstream as it is now.
func isFor(up *config.Upstream, l *records.Login) bool {
	return l != nil && l.Settings == settingsOf(up)
}

// changeableBy returns an upstream whose login a reviewer may change. That changes
// as whom all of its agents act, so the reviewer must answer for each of them.
func (k *Keeper) changeableBy(r approvals.Reviewer, name string) (*target, error) {
	setup := k.setup()
	cfg := setup.Config
	if unknown := pause.NamesFor(cfg, r).Check(pause.Scope{Upstream: name}); unknown != nil {
		return nil, unknown
	}
	up := targetOf(setup, name)
	if up == nil {
		return nil, refusal.New(refusal.InvalidRequest, "The upstream %s takes no login. If it is an MCP server that wants one, give it `auth: {login: {}}` in the config.", name)
	}
	if r.Auditor {
		return nil, refusal.New(refusal.Forbidden, "An auditor can read, but not log in or out. Ask another reviewer.")
	}
	shared := len(cfg.Agents) == 0 && !r.Sees("")
	for _, agent := range cfg.Agents {
		shared = shared || config.Admits(up.Agents, agent.Name) && !r.Sees(agent.Tenant)
	}
	if shared {
		return nil, refusal.New(refusal.Forbidden, "Agents outside your tenants also use the login of %s. Ask a reviewer who sees every tenant.", name)
	}
	roles := up.Auth.Login.Roles
	if len(roles) > 0 && r.Origin != approvals.FromLink && !slices.ContainsFunc(roles, func(role string) bool { return slices.Contains(r.Roles, role) }) {
		return nil, refusal.New(refusal.Forbidden, "The login of %s needs a reviewer with the role %s. Ask one of those.", name, strings.Join(roles, " or "))
	}
	return up, nil
}

// update commits nothing once the ledger has halted. The store may then have
// gone back in time, and have a refresh token that is spent.
func (k *Keeper) update(ctx context.Context, fn func(*txn.Tx) error) error {
	if err := k.book.Err(); err != nil {
		return err
	}
	return k.db.Update(ctx, func(tx *txn.Tx) error {
		tx.UseReserve() // these records are few and small, and the undos of a full store need them
		return fn(tx)
	})
}

func (k *Keeper) record(tx *txn.Tx, e ledger.Entry) {
	e.Time, e.Manifest = tx.Now, k.setup().ManifestSum
	tx.Log(e.Encode())
}

// failure is a login that an upstream or its authorization server has not let through.
func failure(format string, args ...any) *refusal.Error {
	return refusal.New(refusal.UpstreamUnreachable, format, args...)
}

// quote and quoteText fit another server's words into a message.
func quote(err error) string { return quoteText(err.Error()) }

func quoteText(text string) string { return display.Clip(display.Flatten(text), 500) }
