package crashtest

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/server"
	"toolgate/internal/store"
	"toolgate/internal/store/sqlite"
	"toolgate/internal/txn"
	"toolgate/internal/vault"
	"toolgate/ledger"
)

var (
	kills = flag.Int("kills", 15, "how many times to kill a gateway")
	calls = flag.Int("calls", 1500, "how many distinct writes the agents want done")
	seed  = flag.Uint64("seed", 1, "picks the work and the faults; timing still varies")
)

// maxJobs bounds the agents at work at one time.
const maxJobs = 400

const sendsInterrupted = "sends interrupted by a kill"

// run is one trial of one store.
type run struct {
	t     *testing.T
	ctx   context.Context
	bank  *bank
	fleet *fleet
	// redis is nil on SQLite.
	redis     *redistest.Group
	backend   gatetest.Backend
	reviewing sync.WaitGroup
	// edition counts the changes of policy.
	edition int

	mu         sync.Mutex
	figures    map[string]int
	objections map[offence][]string
	stoppages  []stoppage
	// regrets have not been put to reviewers yet.
	regrets        []*op
	rewindRequests []rewindRequest
}

func TestCrashes(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		r := newRun(t)
		r.fleet = newFleet(t, 1, r.config())
		r.backend = func() (store.Store, error) { return sqlite.Open(filepath.Join(r.fleet.dirs[0], "data", "gateway.db")) }
		r.try()
	})
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		r := newRun(t)
		r.redis = redistest.StartGroup(t, time.Minute)
		r.fleet = newFleet(t, 3, r.config())
		r.backend = gatetest.RedisWith(r.redis.Config())
		r.try()
	})
}

func newRun(t *testing.T) *run {
	return &run{t: t, bank: newBank(t), figures: map[string]int{}, objections: map[offence][]string{}}
}

func (r *run) config() string {
	yaml := policy(r.bank.url, r.edition)
	if r.redis != nil {
		yaml += fmt.Sprintf("redis: {url: %q, sentinel: {master: main}, replicas: 1}\n", r.redis.Sentinels[0].URL())
	}
	return yaml
}

func (r *run) try() {
	ctx, giveUp := context.WithCancel(r.t.Context())
	defer giveUp()
	r.ctx = ctx
	// The run ends if, for this long, no agent makes way for another.
	const stuck = 4 * gatetest.Patience
	watchdog := time.AfterFunc(stuck, giveUp)
	defer watchdog.Stop()
	var working errgroup.Group
	working.SetLimit(maxJobs)
	begin := func(fn func()) {
		working.Go(func() error { fn(); return nil })
		watchdog.Reset(stuck)
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	jobs := plan(random, *calls)
	each := func(fn func(*job)) {
		for _, j := range jobs {
			begin(func() { fn(j) })
		}
		_ = working.Wait() // no job returns an error
	}

	faults := r.schedule()
	for round, fault := range faults {
		batch := jobs[len(jobs)*round/len(faults) : len(jobs)*(round+1)/len(faults)]
		resume := r.pauseAgent(random, fmt.Sprint("round ", round))
		for _, j := range batch {
			begin(func() { r.work(j) })
		}
		r.awaitArrivals(1 + random.IntN(len(batch)/2+1))
		r.inflict(fault, random.IntN(len(r.fleet.dirs)))
		if resume(); (round+1)%100 == 0 {
			r.t.Logf("%d faults by %s", round+1, time.Now().Format(time.TimeOnly))
		}
	}
	_ = working.Wait()
	r.reviewing.Wait()
	if ctx.Err() != nil {
		r.report()
		r.t.Fatal("the agents gave up, so nothing further was judged")
	}
	r.wantAllServing("the last fault")
	r.count("calls", *calls)
	r.count("requests, with retries", int(r.fleet.requests.Load()))
	r.count("requests cut off", int(r.fleet.cut.Load()))

	// Whatever is still known after this is known by the store's files.
	r.killAll()
	if r.redis != nil {
		r.killRedis(0)
	}
	for i := range r.fleet.dirs {
		r.fleet.start(i)
	}
	r.judgeRewinds()
	each(func(j *job) {
		if j.saga != "" {
			r.judgeSaga(j)
		}
		if j.counter != nil {
			r.checkOfferWaits(j.counter)
		}
		for _, o := range j.ops {
			r.askAgain(o)
		}
	})
	if ctx.Err() != nil {
		r.t.Error("something went unanswered after the last restart, so trust only the findings that rest on the bank and the ledger")
	}
	r.killAll()
	entries, grants := r.readLedger()
	each(func(j *job) {
		if j.batch != nil {
			r.judgeBatch(j.batch, grants)
		}
		if j.counter != nil {
			r.judgeCounterOffer(j.counter)
		}
		for _, o := range j.ops {
			r.judgeOp(o, entries)
		}
	})
	for _, figure := range []string{
		sendsInterrupted, writesPaused, rewindsMade, callsContested, stepsRewound, stepsNotRewound,
		callsPassed, holdsReleased, heldPastCount, heldAfterRevocation, heldAsWider, releasesCancelled, offersRun, offersLeft, offersLeftOnApproval,
	} {
		if r.figures[figure] == 0 {
			r.t.Errorf("there were no %s, so this run proves little", figure)
		}
	}
	r.report()
}

// awaitArrivals lets n writes reach the bank, so that a fault comes in the thick of the work.
func (r *run) awaitArrivals(n int) {
	target := r.bank.arrived.Load() + int64(n)
	for until := time.Now().Add(time.Second); r.bank.arrived.Load() < target && time.Now().Before(until); {
		time.Sleep(time.Millisecond)
	}
}

func (r *run) killAll() {
	for i := range r.fleet.dirs {
		r.fleet.kill(i)
	}
}

// readLedger verifies the ledger in the store, and returns what it let leave, and what it and the store say of grants.
func (r *run) readLedger() (book, grantBook) {
	t, ctx := r.t, r.t.Context()
	s, err := r.backend()
	must(t, err)
	defer s.Close()
	settings, err := server.Compile(config.Load(filepath.Join(r.fleet.dirs[0], "gateway.yaml"), config.Options{}))
	must(t, err)
	keys, err := vault.Open(ctx, s, vault.Secrets{Current: settings.Config.Secret.Value()})
	must(t, err)
	chain, err := ledger.Open(ctx, server.LedgerOptions(settings.Config, s, keys, zerolog.Nop()))
	must(t, err)
	verdict, err := chain.Verify(ctx, ledger.VerifyOptions{})
	if must(t, err); !verdict.Valid {
		t.Errorf("the ledger does not verify: %+v", verdict)
	}

	entries, sends := book{}, 0
	grants := grantBook{}
	var ofPauses []ledger.Entry
	for seq, stored := range storetest.Log(t, s) {
		e, err := ledger.Decode(int64(seq), []byte(stored))
		must(t, err)
		r.count("ledger entries", 1)
		if e.Grant != "" {
			r.noteGrantEntry(grants, e)
		}
		if e.Pause != "" || e.Event == ledger.CallSending {
			ofPauses = append(ofPauses, e)
		}
		switch {
		case e.Event == ledger.CallSending, e.Event == ledger.UndoSending:
			key := bookKey{e.Call, e.Event}
			entries[key] = append(entries[key], e.Time)
			sends++
		case e.Note == string(call.OwnerLost) && (e.Event == ledger.CallUnknown || e.Event == ledger.UndoUnknown):
			r.count(sendsInterrupted, 1)
		case e.Event == ledger.CallHeld:
			r.count("calls held", 1)
		}
	}
	if arrived := int(r.bank.arrived.Load()); arrived > sends {
		r.object(unrecorded, "%d writes arrived, and the ledger knows of %d", arrived, sends)
	}
	r.judgePausesInLedger(ofPauses)
	must(t, grants.readUses(ctx, txn.New(s, keys)))
	return entries, grants
}
