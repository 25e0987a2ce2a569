package neighbourbench

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// What the quiet tenant is timed at.
const (
	signing     = "sign"
	creds       = "creds"
	firstUpdate = "a new key's first update"
	laterUpdate = "an update"
)

var measures = []string{signing, creds, firstUpdate, laterUpdate}

const (
	// roundGap keeps the quiet tenant's new keys well below the ten polls a second that the DNS server makes for them.
	roundGap = 250 * time.Millisecond
	retryGap = 20 * time.Millisecond
)

// quietTenant makes one request at a time.
type quietTenant struct {
	*stack.Tenant
	server netip.AddrPort
	// csr is in DER, which JSON turns into the bare base64 that sign takes.
	csr  []byte
	made int
}

type samples struct {
	milliseconds map[string][]float64 // By measure.
	badKeys      int
}

func (s *samples) time(measure string, do func() error) error {
	began := time.Now()
	if err := do(); err != nil {
		return fmt.Errorf("the quiet tenant, at %s: %w", measure, err)
	}
	s.milliseconds[measure] = append(s.milliseconds[measure], time.Since(began).Seconds()*1000)
	return nil
}

// sample times each measure in rounds, for a time and at least once.
func (q *quietTenant) sample(ctx context.Context, d time.Duration) (samples, error) {
	s := samples{milliseconds: map[string][]float64{}}
	for end := time.Now().Add(d); ; {
		if err := q.round(ctx, &s); err != nil || time.Now().After(end) {
			return s, err
		}
		if err := pause(ctx, roundGap); err != nil {
			return s, err
		}
	}
}

func (q *quietTenant) round(ctx context.Context, s *samples) error {
	write := func(path string, fields stack.Fields, wanted string) func() error {
		return func() error {
			answer, err := q.Write(ctx, path, fields)
			if err == nil && answer.Text(wanted) == "" {
				err = fmt.Errorf("the answer has no %s", wanted)
			}
			return err
		}
	}
	if err := s.time(signing, write("sign", stack.Fields{"csr": q.csr, "labels": q.newName()}, "certificate")); err != nil {
		return err
	}
	if err := s.time(creds, write("self/creds", nil, "secret")); err != nil {
		return err
	}
	key, err := q.newKey(ctx, q.newName())
	if err != nil {
		return err
	}
	err = s.time(firstUpdate, func() error {
		wasBad, err := q.updateUntilKnown(ctx, key)
		if wasBad {
			s.badKeys++
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.time(laterUpdate, func() error { return q.update(ctx, q.Key) })
}

func (q *quietTenant) newName() string {
	q.made++
	return fmt.Sprint("n", q.made)
}

func (q *quietTenant) newKey(ctx context.Context, name string) (stack.Key, error) {
	answer, err := q.Write(ctx, "self/keys/"+name, nil)
	if err != nil {
		return stack.Key{}, err
	}
	return stack.Decode[stack.Key](answer)
}

func (q *quietTenant) update(ctx context.Context, key stack.Key) error {
	return update(ctx, "udp", q.server, key, q.Zone, textRecord("host."+q.Zone, 16))
}

// updateUntilKnown sends a new key's update again for as long as it gets BADKEY.
func (q *quietTenant) updateUntilKnown(ctx context.Context, key stack.Key) (wasBad bool, err error) {
	for end := time.Now().Add(patience); ; wasBad = true {
		if err := q.update(ctx, key); !errors.Is(err, errBadKey) || time.Now().After(end) {
			return wasBad, err
		}
		if err := pause(ctx, retryGap); err != nil {
			return true, err
		}
	}
}

// longestLinger deletes keys in turn. It runs apart from sample, whose new keys would make the server poll sooner.
func (q *quietTenant) longestLinger(ctx context.Context, keys int) (longest time.Duration, err error) {
	for range keys {
		lingered, err := q.linger(ctx)
		if err != nil {
			return 0, fmt.Errorf("the quiet tenant, deleting a key: %w", err)
		}
		longest = max(longest, lingered)
	}
	return longest, nil
}

// linger returns the time from a key's deletion to the sending of the last update that it got accepted.
func (q *quietTenant) linger(ctx context.Context) (lingered time.Duration, err error) {
	name := q.newName()
	key, err := q.newKey(ctx, name)
	if err != nil {
		return 0, err
	}
	if _, err := q.updateUntilKnown(ctx, key); err != nil {
		return 0, err
	}
	if err := q.Delete(ctx, "self/keys/"+name); err != nil {
		return 0, err
	}
	for deleted := time.Now(); lingered < patience; {
		sent := time.Since(deleted)
		err := q.update(ctx, key)
		if errors.Is(err, errBadKey) {
			return lingered, nil
		}
		if err := errors.Join(err, pause(ctx, retryGap)); err != nil {
			return 0, err
		}
		lingered = sent
	}
	return 0, fmt.Errorf("it still works after %s", patience)
}
