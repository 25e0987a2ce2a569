package overview

import (
	"context"
	"time"

	"github.com/tenantzone/tenantzone/api"
)

// SignatureNotice is how long before its end a signature needs a person. A server renews it more than a day before.
const SignatureNotice = 12 * time.Hour

// Signing is a pool's DNSSEC.
type Signing struct {
	Pool  string          `json:"pool"`
	State api.DNSSECState `json:"state"`
	// Next is what the operator does or waits for.
	Next    string   `json:"next"`
	KeyTags []uint16 `json:"key_tags"`
	// SignaturesEnd is the earliest end at any server that polls.
	SignaturesEnd time.Time `json:"signatures_end,omitzero"`
}

func (s *Site) gatherSigning(ctx context.Context, client *api.Client, pool string) error {
	state, err := client.Pools().DNSSEC(ctx, pool)
	if api.CodeOf(err) == api.CodeNotFound { // An engine that lacks the path signs nothing.
		state, err = api.DNSSEC{State: api.DNSSECOff}, nil
	}
	if err != nil {
		return err
	}
	signing := Signing{Pool: pool, State: state.State, Next: state.Next, KeyTags: []uint16{}}
	for _, key := range state.Keys {
		signing.KeyTags = append(signing.KeyTags, key.KeyTag)
	}
	for _, server := range state.Servers {
		end := server.SignaturesEnd.Time
		polls := time.Since(server.LastPoll) <= maxSilence
		if polls && !end.IsZero() && (signing.SignaturesEnd.IsZero() || end.Before(signing.SignaturesEnd)) {
			signing.SignaturesEnd = end
		}
	}
	if end := signing.SignaturesEnd; !end.IsZero() && time.Until(end) < SignatureNotice {
		s.problem("pool %s: signatures end on %s", pool, end.UTC().Format(time.RFC3339))
	}
	s.DNSSEC = append(s.DNSSEC, signing)
	return nil
}
