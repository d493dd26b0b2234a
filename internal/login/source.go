package login

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"toolgate/config"
	"toolgate/internal/active"
	"toolgate/internal/records"
	"toolgate/internal/txn"
)

const (
	// claimPoll is how often a request looks at a refresh that it waits for, in case it missed being woken.
	claimPoll = 200 * time.Millisecond
	// refusalPause is how long after one 401 has caused a refresh no other does. Some servers refuse every token.
	refusalPause = 5 * time.Second
)

var (
	errStore       = errors.New("its login is in the gateway's store, which cannot be used")
	errNoTime      = errors.New("no fresh token came in time")
	errEndingFirst = errors.New("its token needs a refresh, and the gateway is shutting down")
)

// Supply gives a setup's upstreams their tokens. It comes before the setup is in force.
func (k *Keeper) Supply(setup *active.Setup) {
	for _, name := range upstreamsOf(setup.Config) {
		setup.UseTokens(name, &source{keeper: k, up: targetOf(setup, name)})
	}
}

// source is one upstream's upstream.TokenSource. It reads the store for each
// request, so that a login or a logout holds on every replica once it is committed.
type source struct {
	keeper *Keeper
	up     *target

	mu sync.Mutex
	// given is the token that was last given out, and refused one that has got a 401.
	given, refused string
	// droppedAt is when a refused token was last dropped from the store.
	droppedAt time.Time
}

func (s *source) Refused(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.given == token && time.Since(s.droppedAt) > refusalPause {
		s.refused = token
	}
}

func (s *source) Token(ctx context.Context) (string, error) {
	for {
		l, err := s.keeper.read(ctx, s.up.Name)
		now := txn.Now()
		need := needOf(s.up.Upstream, l, now)
		switch usable := isFor(s.up.Upstream, l) && isUsable(l, now); {
		case ctx.Err() != nil:
			return "", errNoTime
		case usable && s.give(l.AccessToken):
			return l.AccessToken, nil // even while the store is down, when reads go on as they do to other upstreams
		case err != nil:
			return "", errStore
		case need == "" && isRefreshing(l, now):
			s.awaitRefresh(ctx, l.Claim)
		case usable:
			err = s.drop(ctx, l.AccessToken)
		case need != "":
			return "", needsLogin(s.up.Name, need)
		case refreshIsDue(l, now):
			err = s.keeper.startRefresh(ctx, s.up)
		default:
			return "", fmt.Errorf("it has not been possible to refresh the token, and the gateway keeps trying; if this lasts, have someone run `gateway login %s`", s.up.Name)
		}
		if errors.Is(err, errEndingFirst) {
			return "", err
		} else if err != nil && ctx.Err() == nil {
			s.keeper.life.LogFailure(err)
			return "", errStore
		}
	}
}

// give notes that a token is to be sent, unless it has been refused.
func (s *source) give(token string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if token == s.refused {
		return false
	}
	s.given = token
	return true
}

// drop takes a refused token from every replica, and makes a refresh due.
func (s *source) drop(ctx context.Context, token string) error {
	err := s.keeper.update(ctx, func(tx *txn.Tx) error {
		if l := records.Logins.Get(tx, s.up.Name); l != nil && l.AccessToken == token {
			l.AccessToken, l.RefreshAt = "", tx.Now
			records.Logins.Put(tx, s.up.Name, l)
		}
		return nil
	})
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.given, s.refused, s.droppedAt = "", "", time.Now() // a refresh may give the same token again
	}
	return err
}

// awaitRefresh returns when the claim may have ended.
func (s *source) awaitRefresh(ctx context.Context, claim *records.RefreshClaim) {
	woken, stop := s.keeper.db.Watch(records.Logins.Topic(s.up.Name))
	defer stop()
	l, err := records.Logins.ReadOne(ctx, s.keeper.db, s.up.Name)
	if err == nil && (l == nil || l.Claim == nil || l.Claim.ID != claim.ID) {
		return
	}
	select {
	case <-woken:
	case <-time.After(claimPoll):
	case <-ctx.Done():
	}
}

// StoredToken reads an upstream's access token from a store that a gateway may be using. It refreshes nothing.
func StoredToken(ctx context.Context, db *txn.DB, up *config.Upstream) (string, error) {
	l, err := records.Logins.ReadOne(ctx, db, up.Name)
	switch need := needOf(up, l, txn.Now()); {
	case err != nil:
		return "", err
	case isFor(up, l) && isUsable(l, txn.Now()):
		return l.AccessToken, nil
	case need != "":
		return "", needsLogin(up.Name, need)
	default:
		return "", fmt.Errorf(`its token has expired; start the gateway, which refreshes it, or run "gateway login %s"`, up.Name)
	}
}
