package feedlog

import (
	"cmp"
	"iter"
	"slices"
)

// log orders subjects by their last change. Its size follows the number of subjects, however often they change.
type log struct {
	entries []logEntry // In order. Those that a later change has replaced are dropped in batches.
	latest  map[string]uint64
}

type logEntry struct {
	seq  uint64
	name string
}

// add notes a change, unless a later one to its subject is known.
func (l *log) add(subject string, seq uint64) {
	if seq <= l.latest[subject] {
		return
	}
	if l.latest == nil {
		l.latest = map[string]uint64{}
	}
	l.latest[subject] = seq
	l.entries = slices.Insert(l.entries, firstAfter(l.entries, seq), logEntry{seq, subject})
	l.compact()
}

func (l *log) remove(subject string) {
	delete(l.latest, subject)
	l.compact()
}

func (l *log) compact() {
	if len(l.entries) > 2*len(l.latest) {
		l.entries = slices.DeleteFunc(l.entries, func(e logEntry) bool { return l.latest[e.name] != e.seq })
	}
}

// since yields, in order, each subject that changed after cursor, with the number of its last change.
func (l *log) since(cursor uint64) iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		for _, e := range l.entries[firstAfter(l.entries, cursor):] {
			if l.latest[e.name] == e.seq && !yield(e.name, e.seq) {
				return
			}
		}
	}
}

func firstAfter(entries []logEntry, seq uint64) int {
	if len(entries) == 0 || entries[len(entries)-1].seq <= seq {
		return len(entries) // An idle poll, and every new change.
	}
	i, _ := slices.BinarySearchFunc(entries, seq+1, func(e logEntry, seq uint64) int { return cmp.Compare(e.seq, seq) })
	return i
}
