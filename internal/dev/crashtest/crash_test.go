package crashtest

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/dev/gatetest"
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
	store testedStore
	// archive is the folder that the gateways archive the ledger into.
	archive   string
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
	for name, on := range map[string]func(*run) testedStore{"sqlite": (*run).onSQLite, "redis": (*run).onRedis, "postgres": (*run).onPostgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := &run{t: t, bank: newBank(t), archive: t.TempDir(), figures: map[string]int{}, objections: map[offence][]string{}}
			r.store = on(r)
			r.fleet = newFleet(t, r.store.gateways, r.config())
			r.try()
		})
	}
}

// config archives entries within seconds, so that archiving is always under way when a fault comes.
func (r *run) config() string {
	return policy(r.bank.url, r.edition) + r.store.yaml + fmt.Sprintf("ledger: {archive: {dir: %q, after: 2s}}\n", r.archive)
}

func (r *run) try() {
	ctx, giveUp := context.WithCancel(r.t.Context())
	defer giveUp()
	r.ctx = ctx
	// The run ends if, for this long, no agent makes way for another.
	const stuck = 4 * gatetest.Patience
	watchdog := time.AfterFunc(stuck, giveUp)
	defer watchdog.Stop()
	// A fault has its own deadlines, and restarting a server takes longer as its store grows.
	unwatched := func(cause func()) {
		watchdog.Stop()
		cause()
		watchdog.Reset(stuck)
	}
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
		unwatched(func() { r.inflict(fault, random.IntN(len(r.fleet.dirs))) })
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
	if r.store.killServer != nil {
		unwatched(r.store.killServer)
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
		sendsInterrupted, entriesArchived, writesPaused, rewindsMade, callsContested, stepsRewound, stepsNotRewound,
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
