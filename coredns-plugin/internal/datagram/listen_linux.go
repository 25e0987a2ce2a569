package datagram

import (
	"cmp"
	"errors"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/memory"
)

const (
	batchSize     = 32
	maxReaders    = 8
	minProcessors = 4

	// Go's monitor thread preempts a goroutine that has not yielded for 10 ms, even one that mostly waits in a system call, and
	// then wakes some 50 times in quick succession. A busy reader yields in time, and so lets it sleep.
	yieldEvery = 7 * time.Millisecond
)

// batched waits in recvmmsg itself, on a socket that Go's poller does not know. That is two system calls for a batch,
// where the poller takes five and a trip through the scheduler.
type batched struct {
	file  *os.File // keeps the descriptor from being closed, and used again, under a call
	raw   syscall.RawConn
	local net.Addr

	segments atomic.Bool // whether sendSegments works
	closed   atomic.Bool
	readers  sync.WaitGroup
}

// Listen binds a host and port.
func Listen(address string) (Socket, error) {
	conn, _, err := bind(address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	polled, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var fd int
	controlErr := polled.Control(func(old uintptr) { fd, err = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) })
	if controlErr != nil || err != nil {
		return nil, errors.Join(controlErr, err)
	}
	// The timeout ends a reader in a sandbox where shutdown does not wake it.
	err = errors.Join(unix.SetNonblock(fd, false), unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 2}))
	s := &batched{file: os.NewFile(uintptr(fd), address), local: conn.LocalAddr()}
	s.segments.Store(canSegment(fd))
	if err == nil {
		s.raw, err = s.file.SyscallConn()
	}
	if err != nil {
		return nil, errors.Join(err, s.file.Close())
	}
	return s, nil
}

func (s *batched) LocalAddr() net.Addr { return s.local }

func (s *batched) Serve(newHandler func() Handler, failed func(error)) {
	for range readers() {
		s.readers.Go(func() { _ = s.raw.Control(func(fd uintptr) { s.read(fd, newHandler(), failed) }) })
	}
}

// readers returns how many goroutines read each socket.
//
// On a small machine it also raises GOMAXPROCS, unless the operator has set it. A reader that returns from recvmmsg needs
// one of the runtime's processors. If all are busy with updates or the garbage collector, it waits for a goroutine to
// yield, and queries pile up meanwhile. With processors to spare, the kernel decides, and it runs a waking thread at once.
// The gain shows in `make bench`, so measure before taking this out.
var readers = sync.OnceValue(func() int {
	cores := runtime.GOMAXPROCS(0)
	if cores < minProcessors && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(minProcessors)
	}
	return min(max(cores/2, 1), maxReaders)
})

func (s *batched) read(fd uintptr, handle Handler, failed func(error)) {
	// From Linux 6.12, a thread that asks for a short time slice is woken ahead of the others on its core. Its share of the
	// core stays the same.
	runtime.LockOSThread() // and the thread ends with the reader
	if attr, err := unix.SchedGetAttr(0, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
		attr.Runtime = uint64(100 * time.Microsecond)
		_ = unix.SchedSetAttr(0, attr, 0)
	}

	var yieldedAt time.Time
	var in, out [batchSize]mmsghdr
	slots, r := make([]slot, batchSize), new(Request)
	// The buffer for requests is large, but only the pages that are written take memory.
	requests, replies := memory.Sparse(batchSize*stride), make([]byte, batchSize*MaxReply)
	data := func(i int) []byte { return requests[i*stride:][:maxRequest] }
	for n := batchSize; ; {
		for i := range n {
			in[i].Msghdr = slots[i].toReceive(data(i))
		}
		got, _, errno := unix.Syscall6(unix.SYS_RECVMMSG, fd, uintptr(unsafe.Pointer(&in)), batchSize, unix.MSG_WAITFORONE, 0, 0)
		if s.closed.Load() {
			return
		}
		if errno == unix.EINTR || errno == unix.EAGAIN { // a signal, or the timeout
			continue
		}
		if errno != 0 {
			failed(os.NewSyscallError("recvmmsg", errno))
			time.Sleep(failurePause)
			continue
		}
		n = int(got)
		r.At = time.Now()
		ready := 0
		for i := range n {
			r.Data = data(i)[:in[i].length]
			r.From = slots[i].peer(&in[i].Msghdr)
			if reply := handle(r, replies[i*MaxReply:][:0:MaxReply]); reply != nil {
				out[ready].Msghdr = slots[i].toSend(reply, r.From.local)
				ready++
			}
		}
		_ = send(fd, out[:ready]) // a client may be gone
		if r.At.Sub(yieldedAt) > yieldEvery {
			yieldedAt = r.At
			runtime.Gosched()
		}
	}
}

// stride keeps the requests of a batch out of one set of the processor's cache.
const stride = maxRequest + 128

// send skips a datagram that cannot go, and never waits: a peer that is slow to resolve must not hold up the others.
func send(fd uintptr, out []mmsghdr) (err error) {
	for len(out) > 0 {
		sent, _, errno := unix.RawSyscall6(unix.SYS_SENDMMSG, fd, uintptr(unsafe.Pointer(&out[0])), uintptr(len(out)), unix.MSG_DONTWAIT, 0,
			0)
		if errno != 0 {
			sent, err = 1, errno
		}
		out = out[sent:]
	}
	return err
}

func (s *batched) Send(replies ...Reply) (err error) {
	box, _ := outboxes.Get().(*outbox)
	defer outboxes.Put(box)
	for len(replies) > 0 {
		count := countAlike(replies)
		sent := false
		if count >= minSegments && s.segments.Load() {
			err = cmp.Or(s.flush(box), err)
			sent = s.sendSegments(box, replies[:count])
		}
		if !sent {
			err = cmp.Or(s.queue(box, replies[:count]), err)
		}
		replies = replies[count:]
	}
	return cmp.Or(s.flush(box), err)
}

// queue puts replies in the box, and sends it whenever it is full.
func (s *batched) queue(box *outbox, replies []Reply) (err error) {
	for _, r := range replies {
		box.add(r)
		if box.filled == batchSize {
			err = cmp.Or(s.flush(box), err)
		}
	}
	return err
}

// flush sends what is in the box, and empties it.
func (s *batched) flush(box *outbox) error {
	if box.filled == 0 {
		return nil
	}
	closed := s.raw.Control(box.send)
	box.filled = 0
	return cmp.Or(closed, box.err)
}

// outbox is what it takes to send a batch from outside a reader.
type outbox struct {
	slots  [batchSize]slot
	out    [batchSize]mmsghdr
	filled int
	send   func(fd uintptr)
	err    error

	segments []byte // for sendSegments
}

func (box *outbox) add(r Reply) {
	slot := &box.slots[box.filled]
	slot.setPeer(r.To.Addr)
	box.out[box.filled].Msghdr = slot.toSend(r.Data, r.To.local)
	box.filled++
}

var outboxes = sync.Pool{New: func() any {
	box := new(outbox)
	box.send = func(fd uintptr) { box.err = send(fd, box.out[:box.filled]) }
	return box
}}

func (s *batched) Close() {
	s.closed.Store(true)
	// On a socket that is not connected this reports an error, and still wakes the readers.
	_ = s.raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RD) })
	s.readers.Wait()
	_ = s.file.Close()
}
