package guard

import (
	"context"
	"crypto/rand"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// Way is how a reviewer proved who they are.
type Way string

// The ways, as the ledger notes them.
const (
	ByPassword Way = "password"
	ByLink     Way = "link"
	ByOIDC     Way = "oidc"
)

// Proof is what a sign-in has established.
type Proof struct {
	Way Way `cbor:"1,keyasint"`
	// Name is the reviewer's in the config, or the one that the provider gave.
	Name string `cbor:"2,keyasint,omitempty"`
	// Groups are those that the provider gave.
	Groups []string `cbor:"3,keyasint,omitempty"`
	// Basis is the secret or the setting that was trusted. A session ends when
	// the config has another.
	Basis string `cbor:"-"`
}

// session holds no rights: they are read from the config at each request.
type session struct {
	Proof     Proof          `cbor:"1,keyasint"`
	Basis     request.Digest `cbor:"2,keyasint"`
	CreatedAt time.Time      `cbor:"3,keyasint"`
	ExpiresAt time.Time      `cbor:"4,keyasint"`
}

// By a digest of the session's token.
var sessions = txn.Table[session]{Prefix: sessionPrefix, Due: func(s *session) (txn.Lane, time.Time) { return txn.Sweeps, s.ExpiresAt }}

// The prefixes of the tables of sign-in.
const (
	sessionPrefix = 'S'
	triesPrefix   = 'T'
)

func init() {
	routines[sessionPrefix] = sweeper(&sessions)
	routines[triesPrefix] = sweeper(&tries)
}

// sweeper is the routine of a table whose records are of no use once due.
func sweeper[T any](table *txn.Table[T]) func(*Guard, context.Context, string) error {
	return func(g *Guard, ctx context.Context, id string) error {
		return g.update(ctx, func(c *change) error {
			if record := table.Get(c.Tx, id); record != nil {
				if _, at := table.Due(record); !c.Now.Before(at) {
					table.Delete(c.Tx, id)
				}
			}
			return nil
		})
	}
}

// ErrNotSignedIn is the refusal of someone with no session or token in force.
var ErrNotSignedIn = refusal.New(refusal.Unauthenticated, "Sign in, or send a reviewer's token as Authorization: Bearer.")

// reviewer returns the rights that cfg gives for the proof, and its basis there.
func (p Proof) reviewer(cfg *config.Config) (r approvals.Reviewer, basis string, err error) {
	switch entry := cfg.Reviewers[p.Name]; {
	case p.Way == ByLink && !cfg.HasReviewers():
		return approvals.Operator(), "", nil
	case p.Way == ByPassword && entry != nil && entry.Password.IsSet():
		return approvals.Configured(entry), entry.Password.Value(), nil
	case p.Way == ByOIDC:
		if r, member := approvals.Current(cfg, approvals.Reviewer{Name: p.Name, Origin: approvals.FromOIDC, Groups: p.Groups}); member {
			return r, cfg.OIDC.Basis(), nil
		}
	}
	return r, "", ErrNotSignedIn
}

func (g *Guard) sessionID(token string) string { return short(g.digests.of("session", token)) }

// SignIn starts a session, puts that on the record, and returns its token.
func (g *Guard) SignIn(ctx context.Context, proof Proof) (token string, err error) {
	token = rand.Text()
	return token, g.update(ctx, func(c *change) error {
		r, _, err := proof.reviewer(c.policy.Config)
		if err != nil {
			return err
		}
		sessions.Overwrite(c.Tx, g.sessionID(token), &session{
			Proof: proof, Basis: g.digests.of("basis", proof.Basis),
			CreatedAt: c.Now, ExpiresAt: c.Now.Add(c.policy.Config.Admin.Session),
		})
		c.record(ledger.Entry{Event: ledger.SignedIn, Reviewer: r.Name, Note: string(proof.Way)})
		return nil
	})
}

// Session returns the reviewer whose session a token names, with the rights
// that the config gives them now.
func (g *Guard) Session(ctx context.Context, token string) (approvals.Reviewer, error) {
	s, err := sessions.ReadOne(ctx, g.db, g.sessionID(token))
	if err != nil {
		return approvals.Reviewer{}, err
	}
	cfg, now := g.Policy().Config, txn.Now()
	if s == nil || !now.Before(s.ExpiresAt) || now.Sub(s.CreatedAt) >= cfg.Admin.Session {
		return approvals.Reviewer{}, ErrNotSignedIn
	}
	r, basis, err := s.Proof.reviewer(cfg)
	if err != nil || g.digests.of("basis", basis) != s.Basis {
		return approvals.Reviewer{}, ErrNotSignedIn
	}
	return r, nil
}

// SignOut ends a session, on every replica.
func (g *Guard) SignOut(ctx context.Context, token string) error {
	return g.db.Update(ctx, func(tx *txn.Tx) error {
		if id := g.sessionID(token); sessions.Get(tx, id) != nil {
			sessions.Delete(tx, id)
		}
		return nil
	})
}
