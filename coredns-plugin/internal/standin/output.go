package standin

import (
	golog "log"
	"sync"
	"time"
)

const (
	// flushDelay is how long an entry waits for others to share its write.
	flushDelay = 10 * time.Millisecond

	maxLineBytes = 1 << 20
	// maxTapped makes 8,000 messages, which fit in the dnstap plugin's smallest queue.
	maxTapped = 4000
)

// Output writes log's lines and hands over dnstap's messages, on goroutines of its own, so that a blocked standard output
// or a slow collector never stops a socket's reader.
type Output struct {
	lines  backlog[byte]
	tapped backlog[tapped]
}

// NewOutput returns one that writes to the standard logger, as the log plugin does.
func NewOutput() *Output {
	return &Output{
		lines:  backlog[byte]{limit: maxLineBytes, deliver: func(lines []byte) { _ = golog.Output(0, string(lines)) }},
		tapped: backlog[tapped]{limit: maxTapped, deliver: sendTapped},
	}
}

// Flush returns once all that was recorded before it has been delivered.
func (o *Output) Flush() {
	o.lines.flush()
	o.tapped.flush()
}

// backlog gathers entries and delivers them in order, in batches. It drops none: callers stop adding while it is full.
type backlog[T any] struct {
	limit   int
	deliver func([]T)

	mu      sync.Mutex
	waiting []T
	timer   *time.Timer

	delivering sync.Mutex // is taken before mu
	spare      []T
}

func (b *backlog[T]) isFull() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting) >= b.limit
}

func (b *backlog[T]) add(entries ...T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := len(b.waiting)
	b.waiting = append(b.waiting, entries...)
	switch half := b.limit / 2; {
	case b.timer == nil:
		b.timer = time.AfterFunc(flushDelay, b.flush)
	case before < half && len(b.waiting) >= half: // so that it fills up only if delivery is too slow
		b.timer.Reset(0)
	case before == 0:
		b.timer.Reset(flushDelay)
	}
}

func (b *backlog[T]) flush() {
	b.delivering.Lock()
	defer b.delivering.Unlock()
	b.mu.Lock()
	batch := b.waiting
	b.waiting = b.spare[:0]
	b.mu.Unlock()
	if len(batch) > 0 {
		b.deliver(batch)
	}
	clear(batch) // so that nothing keeps what the entries point to
	b.spare = batch
}
