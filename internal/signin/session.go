// Package signin keeps reviewers' sessions, and throttles tries at their
// passwords. Both live in the store, so they hold across replicas. Forms,
// cookies and OIDC are in package web.
package signin

import (
	"context"
	"crypto/rand"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// Sessions signs reviewers in and out. It is safe for concurrent use.
type Sessions struct {
	db       *change.DB
	unstored unstoredTries
}

// New returns the Sessions in a DB.
func New(db *change.DB) *Sessions {
	return &Sessions{db: db, unstored: unstoredTries{byID: map[string]records.RecentTries{}}}
}

// Digest returns a keyed digest of parts that is the same on every replica.
func (s *Sessions) Digest(purpose string, parts ...string) request.Digest {
	return s.db.Digests.For(purpose, parts...)
}

// Proof is what a sign-in has established.
type Proof struct {
	Origin approvals.Origin
	// Name is the reviewer's in the config, or the one that the provider gave.
	Name string
	// Groups are those that the provider gave.
	Groups []string
	// Basis is the password hash or the setting that was trusted. The session ends
	// when the config has another.
	Basis string
}

// ErrNotSignedIn is the refusal of someone with no session or token in force.
var ErrNotSignedIn = refusal.New(refusal.Unauthenticated, "Sign in, or send a reviewer's token as Authorization: Bearer.")

// rightsOf returns the reviewer that cfg makes of an identity, and the basis on which it does.
func rightsOf(cfg *config.Config, id records.Identity) (r approvals.Reviewer, basis string, err error) {
	switch entry := cfg.Reviewers[id.Name]; {
	case id.Origin == approvals.FromLink && !cfg.HasReviewers():
		return approvals.Operator(), "", nil
	case id.Origin == approvals.FromPassword && entry != nil && entry.Password.IsSet():
		return approvals.Configured(entry), entry.Password.Value(), nil
	case id.Origin == approvals.FromOIDC:
		if r, member := approvals.Current(cfg, approvals.Reviewer{Name: id.Name, Origin: id.Origin, Groups: id.Groups}); member {
			return r, cfg.OIDC.Basis(), nil
		}
	}
	return r, "", ErrNotSignedIn
}

// SignIn starts a session, puts that in the ledger, and returns its token.
func (s *Sessions) SignIn(ctx context.Context, proof Proof) (token string, err error) {
	token = rand.Text()
	identity := records.Identity{Origin: proof.Origin, Name: proof.Name, Groups: proof.Groups}
	return token, s.db.Update(ctx, func(tx *change.Tx) error {
		r, _, err := rightsOf(tx.Setup.Config, identity)
		if err != nil {
			return err
		}
		records.Sessions.Overwrite(tx.Tx, tx.Digests.SessionID(token), &records.Session{
			Identity: identity, Basis: tx.Digests.SessionBasis(proof.Basis),
			CreatedAt: tx.Now, ExpiresAt: tx.Now.Add(tx.Setup.Config.Admin.Session),
		})
		tx.UseReserve() // or nobody could come and see that the store is full
		tx.Record(ledger.Entry{Event: ledger.SignedIn, Reviewer: r.Name, Note: string(proof.Origin)})
		return nil
	})
}

// Reviewer returns the reviewer whose session a token names, with the rights
// that the config gives them now.
func (s *Sessions) Reviewer(ctx context.Context, token string) (approvals.Reviewer, error) {
	session, err := records.Sessions.ReadOne(ctx, s.db.Records, s.db.Digests.SessionID(token))
	if err != nil {
		return approvals.Reviewer{}, err
	}
	cfg, now := s.db.Config(), txn.Now()
	if session == nil || !now.Before(session.ExpiresAt) || now.Sub(session.CreatedAt) >= cfg.Admin.Session {
		return approvals.Reviewer{}, ErrNotSignedIn
	}
	r, basis, err := rightsOf(cfg, session.Identity)
	if err != nil || s.db.Digests.SessionBasis(basis) != session.Basis {
		return approvals.Reviewer{}, ErrNotSignedIn
	}
	return r, nil
}

// SignOut ends a session, on every replica. It works even while the ledger is halted.
func (s *Sessions) SignOut(ctx context.Context, token string) error {
	return s.db.Records.Update(ctx, func(tx *txn.Tx) error {
		if id := s.db.Digests.SessionID(token); records.Sessions.Get(tx, id) != nil {
			records.Sessions.Delete(tx, id)
		}
		return nil
	})
}
