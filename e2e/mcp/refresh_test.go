package mcp

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/oauthtest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/store"
)

// In every test here, oauthtest fails the test if a one-use refresh token is presented twice.

// shortTimeout brings a refresh's deadline near.
var shortTimeout = []string{"protocol: mcp", "protocol: mcp, timeout: 2s"}

func TestTokensAreRefreshedBeforeTheyExpire(t *testing.T) {
	for name, keeps := range map[string]bool{"rotated": false, "kept": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startWithLogin(t, gatetest.SQLite(t), oauthtest.Start(t, oauthtest.Settings{Life: 1, KeepsRefreshToken: keeps}))
			r.logIn()
			gatetest.Eventually(t, "two refreshes with no call", func() bool { return len(r.server.Authority.Hits("POST /token")) >= 3 })
			r.wantNoted()
			r.awaitEntries("login.started alice")
		})
	}
}

func TestReplicasTakeTurnsToRefresh(t *testing.T) {
	t.Parallel()
	backend, server := gatetest.Redis(t), oauthtest.Start(t, oauthtest.Settings{Life: 1, OnRefresh: func(w http.ResponseWriter, answer func(http.ResponseWriter)) {
		answer(w)
		time.Sleep(1200 * time.Millisecond) // in which each replica looks for refreshes that are due
	}})
	replicas := []loginRig{startWithLogin(t, backend, server), startWithLogin(t, backend, server)}
	replicas[1].finish("alice", replicas[0].visit()).Want(http.StatusOK)
	var noted atomic.Int64
	var callers sync.WaitGroup
	for i := range 8 {
		callers.Go(func() {
			for n, began := 0, time.Now(); n < 5000 && time.Since(began) < gatetest.Patience && server.Counts().Spent < 3; n++ {
				if strings.Contains(replicas[i%2].note().Body, "noted for") {
					noted.Add(1)
				}
			}
		})
	}
	callers.Wait()
	if counts := server.Counts(); counts.Spent < 2 || noted.Load() == 0 || int64(counts.Notes) != noted.Load() {
		t.Errorf("%d refreshes; the tool ran %d times, and agents were told of %d", counts.Spent, counts.Notes, noted.Load())
	}
	replicas[0].awaitEntries("login.started alice")
	replicas[0].Admin("alice", "DELETE /logins/notes", "").Want(http.StatusOK)
	replicas[1].wantAskedToLogIn("not_logged_in")
}

func TestARefreshThatMayHaveSpentItsTokenAsksForALogin(t *testing.T) {
	for name, c := range map[string]struct {
		fail func(http.ResponseWriter)
		need string
	}{
		"no answer": {func(http.ResponseWriter) { gatetest.Drop() }, "refresh_unknown"},
		"502":       {func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) }, "refresh_unknown"},
		"garbage":   {func(w http.ResponseWriter) { gatetest.JSON(w, http.StatusOK, `{"access`) }, "refresh_unknown"},
		"redirect": {func(w http.ResponseWriter) {
			w.Header().Set("Location", "/token")
			w.WriteHeader(http.StatusTemporaryRedirect)
		}, "refresh_unknown"},
		"refusal": {func(w http.ResponseWriter) { gatetest.JSON(w, http.StatusBadRequest, `{"error":"invalid_grant"}`) }, "refresh_refused"},
	} {
		t.Run(name, func(t *testing.T) {
			gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
				r := startWithLogin(t, backend, oauthtest.Start(t, oauthtest.Settings{OnRefresh: func(w http.ResponseWriter, answer func(http.ResponseWriter)) {
					answer(httptest.NewRecorder())
					c.fail(w)
				}}))
				r.logIn()
				r.server.RevokeAccess()
				r.wantText(r.note(), "NOT EXECUTED", "gateway login notes")
				r.Restart()
				r.wantAskedToLogIn(c.need)
				r.logIn()
				r.wantNoted()
				r.awaitEntries("login.started alice", "login.ended "+c.need, "login.started alice")
			})
		})
	}
}

func TestARefreshThatDidNotGetThroughIsTriedAgain(t *testing.T) {
	answering := func(status int, body string) func(loginRig) func() {
		return func(r loginRig) func() { return r.failRefreshes(status, body) }
	}
	for name, obstruct := range map[string]func(loginRig) (mend func()){
		"no connection":           func(r loginRig) func() { return r.server.StopAuthority() },
		"429":                     answering(http.StatusTooManyRequests, ""),
		"a firewall's 403":        answering(http.StatusForbidden, ""),
		"temporarily unavailable": answering(http.StatusServiceUnavailable, `{"error":"temporarily_unavailable"}`),
	} {
		t.Run(name, func(t *testing.T) {
			gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
				r := startWithLogin(t, backend, oauthtest.Start(t, oauthtest.Settings{}))
				r.logIn()
				mend := obstruct(r)
				r.server.RevokeAccess()
				r.wantText(r.note(), "NOT EXECUTED", "keeps trying")
				r.wantText(r.Admin("alice", "GET /logins", ""), `"refresh_failing":true`)
				r.Restart()
				mend()
				gatetest.Eventually(t, "the refresh", func() bool { return r.server.Counts().Spent == 1 })
				r.wantNoted()
				r.awaitEntries("login.started alice")
			})
		})
	}
}

// failRefreshes answers each refresh without spending its token.
func (r loginRig) failRefreshes(status int, body string) (mend func()) {
	r.server.Change(func(s *oauthtest.Settings) {
		s.OnRefresh = func(w http.ResponseWriter, _ func(http.ResponseWriter)) { gatetest.JSON(w, status, body) }
	})
	return func() { r.server.Change(func(s *oauthtest.Settings) { s.OnRefresh = nil }) }
}

func TestARefreshTokenThatStaysGoodOutlastsALostRefresh(t *testing.T) {
	t.Parallel()
	r := startWithLogin(t, gatetest.SQLite(t), oauthtest.Start(t, oauthtest.Settings{KeepsRefreshToken: true}), shortTimeout...)
	r.logIn()
	r.server.RevokeAccess()
	r.wantNoted()

	r.Restart() // so that the next 401 causes a refresh at once
	mend := r.failRefreshes(http.StatusBadGateway, "")
	r.server.RevokeAccess()
	r.wantText(r.note(), "NOT EXECUTED", "keeps trying")
	mend()
	r.awaitNoted()

	r.Restart()
	r.holdRefresh()
	r.Kill()
	mend()
	r.Restart()
	r.awaitNoted()

	r.Restart()
	r.failRefreshes(http.StatusBadRequest, `{"error":"invalid_grant"}`)
	r.server.RevokeAccess()
	r.wantText(r.note(), "NOT EXECUTED", "refused to refresh")
	r.awaitEntries("login.started alice", "login.ended refresh_refused")
}

func TestAReloadAndAShutdownLetARefreshFinish(t *testing.T) {
	t.Parallel()
	r := startWithLogin(t, gatetest.SQLite(t), oauthtest.Start(t, oauthtest.Settings{}), shortTimeout...)
	r.logIn()
	release := r.holdRefresh()
	r.Edit("timeout: 2s", "timeout: 20s")
	time.AfterFunc(300*time.Millisecond, release)
	r.Restart()
	r.wantNoted()
}

// holdRefresh makes a refresh due, and returns once the server has spent its token and is keeping the answer back.
func (r loginRig) holdRefresh() (release func()) {
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	r.t.Cleanup(release)
	r.server.Change(func(s *oauthtest.Settings) {
		s.OnRefresh = func(w http.ResponseWriter, answer func(http.ResponseWriter)) {
			answer(w) // it is buffered until this returns
			<-released
		}
	})
	r.server.RevokeAccess()
	r.wantText(r.note(), "NOT EXECUTED")
	gatetest.Eventually(r.t, "the refresh", func() bool { return r.server.Counts().Spent == 1 })
	return release
}

func TestAGatewayKilledInARefreshLeavesItsTokenUnused(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		r := startWithLogin(t, backend, oauthtest.Start(t, oauthtest.Settings{}), shortTimeout...)
		r.logIn()
		r.holdRefresh()
		r.Kill()
		r.Restart()
		r.awaitNeed("refresh_unknown")
		r.wantAskedToLogIn("refresh_unknown")
		r.awaitEntries("login.started alice", "login.ended refresh_unknown")
	})
}

func TestALateAnswerMendsTheLoginForEveryReplica(t *testing.T) {
	t.Parallel()
	backend, server := gatetest.Redis(t), oauthtest.Start(t, oauthtest.Settings{})
	first, second := startWithLogin(t, backend, server, shortTimeout...), startWithLogin(t, backend, server, shortTimeout...)
	first.logIn()
	release := first.holdRefresh()
	second.awaitEntries("login.started alice", "login.ended refresh_unknown")
	second.wantAskedToLogIn("refresh_unknown")
	release()
	second.awaitEntries("login.started alice", "login.ended refresh_unknown", "login.started late_refresh")
	second.wantNoted()
}

func TestALateAnswerDoesNotUndoALogout(t *testing.T) {
	t.Parallel()
	r := startWithLogin(t, gatetest.SQLite(t), oauthtest.Start(t, oauthtest.Settings{}), shortTimeout...)
	r.logIn()
	release := r.holdRefresh()
	r.wantText(r.Admin("alice", "DELETE /logins/notes", ""), `"revoked":false`)
	release()
	r.Restart() // draining waits for the answer
	r.wantAskedToLogIn("not_logged_in")
}

// Each commit of a refresh is broken, however often it is offered: dropping the refused token, the claim, and the result.
func TestARefreshSurvivesAStoreThatFails(t *testing.T) {
	for name, fault := range map[string]storetest.Fault{"lost": storetest.Lost, "saved": storetest.Saved, "refused": storetest.Refused} {
		for step, stepName := range []string{"drop", "claim", "result"} {
			t.Run(name+" "+stepName, func(t *testing.T) {
				t.Parallel()
				r := startWithLogin(t, gatetest.SQLite(t), oauthtest.Start(t, oauthtest.Settings{}))
				r.logIn()
				var mu sync.Mutex
				var changes []store.Version
				r.Store.Break(func(change *store.Change) storetest.Fault {
					mu.Lock()
					defer mu.Unlock()
					if len(change.Puts) == 1 && change.Puts[0].Key == "Jnotes" && len(changes) <= step {
						changes = append(changes, change.ID)
					}
					if len(changes) > step && changes[step] == change.ID {
						return fault
					}
					return storetest.None
				})
				r.server.RevokeAccess()
				r.awaitNoted()
				mu.Lock()
				defer mu.Unlock()
				if len(changes) <= step {
					t.Error("the fault was never reached")
				}
				r.awaitEntries("login.started alice")
			})
		}
	}
}

func TestATokenWithNoRefreshTokenEndsItsLogin(t *testing.T) {
	t.Parallel()
	r := startWithLogin(t, gatetest.SQLite(t), oauthtest.Start(t, oauthtest.Settings{NoRefreshTokens: true}))
	r.logIn()
	r.wantNoted()
	r.server.RevokeAccess()
	r.wantText(r.note(), "NOT EXECUTED", "gateway login notes")
	r.wantAskedToLogIn("token_rejected")
	r.awaitEntries("login.started alice", "login.ended token_rejected")

	r.server.Change(func(s *oauthtest.Settings) { s.Life = 1 })
	r.logIn()
	r.awaitNeed("token_expired")
	r.wantAskedToLogIn("token_expired")
}

func TestAServerThatRefusesEveryTokenIsNotRefreshedForEachCall(t *testing.T) {
	t.Parallel()
	r := startWithLogin(t, gatetest.SQLite(t), oauthtest.Start(t, oauthtest.Settings{RefusesTokens: true}))
	r.logIn()
	const calls = 20
	for range calls {
		r.note()
	}
	if spent := r.server.Counts().Spent; spent == 0 || spent >= calls/2 {
		t.Errorf("%d calls caused %d refreshes", calls, spent)
	}
}
