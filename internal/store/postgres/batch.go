package postgres

import (
	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

// batch lays changes out as the arrays that commit_batch takes, where they are explained.
// Changes and slots are numbered from 1, as PostgreSQL's arrays are.
type batch struct {
	// numbers has each change's number. Copies of one change share it.
	numbers map[store.Version]int64
	slots   map[store.Key]int64

	ids                                  bigints
	expectedKeys                         byteas
	checkEnds, checkSlots, checkVersions bigints
	setEnds, setSlots, setVersions       bigints

	recordChanges            bigints
	recordKeys, recordValues byteas

	memberChanges               bigints
	memberIndexes, memberValues byteas
	memberAdds                  booleans

	trims, entryEnds bigints
	entries          byteas

	topicChanges bigints
	topics       byteas
}

func newBatch(commits []*group.Commit) *batch {
	b := &batch{numbers: make(map[store.Version]int64, len(commits)), slots: make(map[store.Key]int64, 2*len(commits))}
	for _, c := range commits {
		for _, expected := range c.Expect {
			if b.slots[expected.Key] == 0 {
				b.expectedKeys.add([]byte(expected.Key))
				b.slots[expected.Key] = b.expectedKeys.length
			}
		}
	}
	b.makeRoom(commits)
	for _, c := range commits {
		if b.numbers[c.ID] == 0 {
			b.add(c.Change)
		}
	}
	return b
}

// makeRoom sizes the two arrays that hold most of a batch's bytes, so that they are not copied as they grow.
func (b *batch) makeRoom(commits []*group.Commit) {
	var records, recordBytes, entries, entryBytes int
	for _, c := range commits {
		records, entries = records+len(c.Puts)+len(c.Deletes), entries+len(c.Log)
		for _, put := range c.Puts {
			recordBytes += len(put.Value)
		}
		for _, entry := range c.Log {
			entryBytes += len(entry)
		}
	}
	b.recordValues.grow(records, recordBytes)
	b.entries.grow(entries, entryBytes)
}

func (b *batch) add(change *store.Change) {
	b.ids.add(int64(change.ID))
	b.numbers[change.ID] = b.ids.length

	for _, expected := range change.Expect {
		b.checkSlots.add(b.slots[expected.Key])
		b.checkVersions.add(int64(expected.Version))
	}
	b.checkEnds.add(b.checkSlots.length)

	for _, put := range change.Puts {
		b.addRecord(put.Key, change.ID)
		b.recordValues.add(put.Value)
	}
	for _, key := range change.Deletes {
		b.addRecord(key, store.Absent)
		b.recordValues.addNull()
	}
	b.setEnds.add(b.setSlots.length)

	b.addMembers(change.Add, true)
	b.addMembers(change.Remove, false)

	for _, entry := range change.Log {
		b.entries.add(entry)
	}
	b.entryEnds.add(b.entries.length)
	b.trims.add(change.TrimLog)

	for _, topic := range change.Wake {
		b.topicChanges.add(b.ids.length)
		b.topics.add([]byte(topic))
	}
}

func (b *batch) addRecord(key store.Key, version store.Version) {
	b.recordChanges.add(b.ids.length)
	b.recordKeys.add([]byte(key))
	if slot := b.slots[key]; slot != 0 {
		b.setSlots.add(slot)
		b.setVersions.add(int64(version))
	}
}

func (b *batch) addMembers(members []store.Member, added bool) {
	for _, member := range members {
		b.memberChanges.add(b.ids.length)
		b.memberIndexes.add([]byte(member.Index))
		b.memberValues.add([]byte(member.Value))
		b.memberAdds.add(added)
	}
}

// encode returns the last arguments of commit_batch.
func (b *batch) encode() [][]byte {
	return [][]byte{
		b.ids.encode(), b.expectedKeys.encode(),
		b.checkEnds.encode(), b.checkSlots.encode(), b.checkVersions.encode(),
		b.setEnds.encode(), b.setSlots.encode(), b.setVersions.encode(),
		b.recordChanges.encode(), b.recordKeys.encode(), b.recordValues.encode(),
		b.memberChanges.encode(), b.memberIndexes.encode(), b.memberValues.encode(), b.memberAdds.encode(),
		b.trims.encode(), b.entryEnds.encode(), b.entries.encode(),
		b.topicChanges.encode(), b.topics.encode(),
	}
}
