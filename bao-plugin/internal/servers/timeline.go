package servers

import (
	"slices"
	"time"
)

// maxGaps is how many starts of the engine a silent server may miss, and still show that a restore came before them.
const maxGaps = 32

// Restore is the notice that a DNS server has seen a state which the engine's storage lacks.
type Restore struct {
	NoticedAt time.Time `json:"noticed_at"`
	// RestoredTo is the last stamp that the storage had. It is zero if it had none.
	RestoredTo time.Time `json:"restored_to,omitzero"`
	// LostUntil is the latest lost stamp that a server has sent. It is zero if only a version showed the loss.
	LostUntil time.Time `json:"lost_until,omitzero"`
	// Server is the first that showed the loss.
	Server    string `json:"server"`
	Dismissed bool   `json:"dismissed,omitempty"`
}

// IsOpen reports whether there is a notice that has not been dismissed.
func (r Restore) IsOpen() bool { return !r.NoticedAt.IsZero() && !r.Dismissed }

// Precedes reports whether the restore is sure to have come before something that the storage dates at t. What the
// snapshot held is older than every lost stamp, so this holds even for what was done before a server first polled.
func (r Restore) Precedes(t time.Time) bool {
	return t.After(r.NoticedAt) || !r.LostUntil.IsZero() && t.After(r.LostUntil)
}

// timeline is the stamps that this storage has had, and the last restore that was noticed, as they are stored.
type timeline struct {
	Stamp time.Time `json:"stamp"`
	// Gaps has one entry for each recent run of the engine, in order. A restored snapshot is run anew, so the stamps that
	// were lost with it lie in a gap, or after Stamp.
	Gaps    []gap   `json:"gaps,omitempty"`
	Restore Restore `json:"restore,omitzero"`
}

// gap is the time between the stamp that a run loaded and the first that it made.
type gap struct {
	After  time.Time `json:"after,omitzero"`
	Before time.Time `json:"before"`
}

// stamped returns the timeline with a new stamp.
func (t timeline) stamped(now time.Time, firstOfRun bool) timeline {
	stamp := after(t.Stamp, now)
	if firstOfRun {
		recent := t.Gaps[max(0, len(t.Gaps)+1-maxGaps):]
		t.Gaps = append(slices.Clone(recent), gap{After: t.Stamp, Before: stamp})
	}
	t.Stamp = stamp
	return t
}

// gapOf returns the start of the gap that a stamp lies in.
func (t timeline) gapOf(stamp time.Time) (time.Time, bool) {
	for _, g := range t.Gaps {
		if stamp.After(g.After) && stamp.Before(g.Before) {
			return g.After, true
		}
	}
	return time.Time{}, false
}

// withLoss returns the notice after a server has shown a loss. seen describes that loss alone.
func (r Restore) withLoss(seen Restore) Restore {
	// The snapshot of a later restore holds the stamp that was stored along with the notice of this one.
	isLaterRestore := !seen.RestoredTo.Before(r.NoticedAt)
	showsMore := seen.LostUntil.After(r.LostUntil)
	switch {
	case !isLaterRestore && !showsMore:
		return r // A notice that was dismissed stays so when a further server tells of the same loss.
	case !r.IsOpen():
		return seen
	case isLaterRestore:
		seen.RestoredTo = r.RestoredTo // One notice covers both losses.
		return seen
	}
	r.LostUntil = seen.LostUntil
	return r
}
