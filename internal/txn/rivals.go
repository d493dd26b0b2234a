package txn

import (
	"strings"
	"time"

	"toolgate/internal/store"
)

// A process with a busy chain always has its next change on the way, so one that must read the
// record first could lose every race. After a few losses it asks, through a topic, for the record
// to be left alone for a moment. After each further loss it asks again, for twice as long.

const (
	// yieldTopic starts the topic of such a request. No table's prefix is a NUL.
	// One byte with the time in milliseconds follows, and then the record's key.
	yieldTopic = "\x00yield "
	// lossesBeforeAsking leaves the other process time for a few batches.
	lossesBeforeAsking = 3
	// shortestYield is doubled at most yieldDoublings times.
	shortestYield, yieldDoublings = 4 * time.Millisecond, 5
)

// hear takes the store's announcements.
func (db *DB) hear(topic store.Topic) {
	request, isRequest := strings.CutPrefix(string(topic), yieldTopic)
	if !isRequest || request == "" {
		db.hub.wake(topic)
		return
	}
	pause, key := time.Duration(request[0])*time.Millisecond, store.Key(request[1:])
	// The process that asked hears this too, but its chain has had nothing applied.
	if last := db.turns.of(key).last.Load(); last != nil && last.chain.key == key && last.chain.applied.Load() > 0 {
		last.chain.yieldUntil.CompareAndSwap(nil, new(time.Now().Add(pause)))
	}
}

// yieldOrAsk comes before a hot record is read again, once the last change of its chain has ended.
func (tx *Tx) yieldOrAsk(c *chain) {
	switch until := c.yieldUntil.Load(); {
	case tx.err != nil:
	case until != nil:
		tx.wait(func() { time.Sleep(time.Until(*until)) })
	case c.losses >= lossesBeforeAsking && c.applied.Load() == 0 && !c.asked:
		c.asked = true
		pause := shortestYield << min(c.losses-lossesBeforeAsking, yieldDoublings)
		topic := yieldTopic + string([]byte{byte(pause.Milliseconds())}) + string(c.key)
		tx.wait(func() {
			// If the store has failed, the read that follows says so.
			_ = tx.db.store.Commit(&store.Change{ID: store.NewVersion(), Wake: []store.Topic{store.Topic(topic)}, UseReserve: true})
			time.Sleep(pause / 4) // for the changes that the other process has queued
		})
	}
}
