package login

import (
	"context"
	"errors"
	"time"

	"toolgate/internal/active"
	"toolgate/internal/records"
	"toolgate/internal/schedule"
	"toolgate/internal/txn"
)

// Tend refreshes tokens before they expire, and tells people of logins that are needed, until
// draining begins. It is no schedule.Job, because each replica has its own log and masks to keep up.
func (k *Keeper) Tend() {
	ctx, logged := k.life.Serving(), map[string]records.LoginNeed{}
	schedule.Every(ctx, time.Second, func() {
		setup := k.setup()
		for _, name := range upstreamsOf(setup.Config) {
			l, err := k.read(ctx, name)
			if err != nil {
				return // whatever else uses a store that has failed reports it
			}
			up := targetOf(setup, name)
			need := needOf(up.Upstream, l, txn.Now())
			if need != logged[up.Name] {
				logged[up.Name] = need
				k.logNeed(up.Name, need)
			}
			if !isFor(up.Upstream, l) {
				continue
			}
			tellMasks(setup, up, l)
			if err := k.doWhatIsDue(ctx, up, l); !errors.Is(err, errEndingFirst) {
				k.life.LogFailure(err)
			}
		}
	})
}

func (k *Keeper) logNeed(name string, need records.LoginNeed) {
	if need == "" {
		k.life.Log.Info().Str("upstream", name).Msg("the upstream is logged in")
		return
	}
	k.life.Log.Warn().Str("upstream", name).Str("cause", string(need)).
		Msgf("the upstream needs a login, because %s; run `gateway login %s`", causeOf(need), name)
}

// tellMasks covers tokens that this replica has not sent, and so has not learnt by sending.
func tellMasks(setup *active.Setup, up *target, l *records.Login) {
	setup.LearnSecret(up.Name, l.AccessToken)
	setup.LearnSecret(up.Name+" refresh", l.RefreshToken)
	setup.LearnSecret(up.Name+" client", secretOf(l.Client, up))
}

func (k *Keeper) doWhatIsDue(ctx context.Context, up *target, seen *records.Login) error {
	hasJustEnded := func(l *records.Login, now time.Time) bool {
		return isFor(up.Upstream, l) && l.Ended == "" && needOf(up.Upstream, l, now) != ""
	}
	switch now := txn.Now(); {
	case refreshIsDue(seen, now):
		return k.startRefresh(ctx, up)
	case hasJustEnded(seen, now):
		return k.update(ctx, func(tx *txn.Tx) error {
			if l := records.Logins.Get(tx, up.Name); hasJustEnded(l, tx.Now) {
				k.end(tx, up.Name, l, needOf(up.Upstream, l, tx.Now))
			}
			return nil
		})
	}
	return nil
}
