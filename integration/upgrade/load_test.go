package upgrade_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/wait"
)

// load is one client that adds names without a stop, and one that asks for stored and added names.
type load struct {
	t      *testing.T
	server string
	key    stack.Key
	stop   func()
	// added counts the names that were acknowledged, and asked the right answers.
	added, asked atomic.Int64
	// restarting is set while a request may go unanswered. A wrong answer is never allowed.
	restarting atomic.Bool
	failure    atomic.Pointer[error]
}

var errNoAnswer = errors.New("no answer")

func startLoad(t *testing.T, server *stack.CoreDNS, key stack.Key) *load {
	l := &load{t: t, server: server.Addr().String(), key: key}
	var stopping atomic.Bool
	var clients sync.WaitGroup
	l.stop = func() {
		stopping.Store(true)
		clients.Wait()
	}
	t.Cleanup(l.stop)
	for done, step := range map[*atomic.Int64]func(int64) error{&l.added: l.add, &l.asked: l.ask} {
		clients.Go(func() {
			pace := time.NewTicker(20 * time.Millisecond)
			defer pace.Stop()
			for ; !stopping.Load(); <-pace.C {
				err := step(done.Load())
				if err == nil {
					done.Add(1)
				} else if !errors.Is(err, errNoAnswer) || !l.restarting.Load() {
					l.failure.CompareAndSwap(nil, &err)
				}
			}
		})
	}
	return l
}

func loadRecord(n int64) string { return fmt.Sprintf(`load%d.%s 60 IN TXT "%d"`, n, demoZone, n) }

func (l *load) exchange(message *dns.Msg, secrets map[string]string) (*dns.Msg, error) {
	client := dns.Client{Net: "tcp", Timeout: time.Minute, TsigSecret: secrets}
	reply, _, err := client.Exchange(message, l.server)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	if reply.Rcode != dns.RcodeSuccess {
		return nil, fmt.Errorf("the reply is %v", reply)
	}
	return reply, nil
}

func (l *load) add(n int64) error {
	record, err := dns.NewRR(loadRecord(n))
	if err != nil {
		return err
	}
	update := new(dns.Msg).SetUpdate(demoZone)
	update.Insert([]dns.RR{record})
	_, err = l.exchange(update, l.key.Sign(update))
	return err
}

func (l *load) ask(n int64) error {
	name, added := "txt."+demoZone, l.added.Load()
	if n%2 == 1 && added > 0 {
		name = fmt.Sprintf("load%d.%s", added-1, demoZone)
	}
	reply, err := l.exchange(new(dns.Msg).SetQuestion(name, dns.TypeTXT), nil)
	if err != nil {
		return err
	}
	// A name that was lost would get the wildcard's CNAME.
	if len(reply.Answer) != 1 || reply.Answer[0].Header().Rrtype != dns.TypeTXT {
		return fmt.Errorf("the reply is %v", reply)
	}
	return nil
}

// advance requires that both clients get on, and that neither has failed so far.
func (l *load) advance() {
	l.t.Helper()
	added, asked := l.added.Load()+5, l.asked.Load()+5
	require.NoError(l.t, wait.For(l.t.Context(), "the clients to get on", func(context.Context) error {
		if failure := l.failure.Load(); failure != nil {
			return fmt.Errorf("%w: %w", wait.ErrHopeless, *failure)
		}
		if l.added.Load() < added || l.asked.Load() < asked {
			return errors.New("they have not")
		}
		return nil
	}))
}
