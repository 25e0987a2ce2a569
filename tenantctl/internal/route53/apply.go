package route53

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// The service's limits on one set.
const (
	maxSetRecords      = 400
	maxValueCharacters = 4000
)

// Apply implements backend.Backend. If any set is past the service's limits, it changes nothing.
func (b *Backend) Apply(ctx context.Context, zone string, groups []backend.Group) (done int, err error) {
	hosted, err := b.hosted(ctx, zone)
	if err != nil {
		return 0, err
	}
	listed := b.listed[hosted.id]
	batches, err := plan(groups, listed)
	if err != nil {
		return 0, err
	}
	for _, batch := range batches {
		err = b.send(ctx, hosted, batch)
		if err != nil {
			return done, err
		}
		done += batch.groups
		remember(listed, batch)
	}
	return len(groups), nil
}

func (b *Backend) send(ctx context.Context, hosted hostedZone, batch batch) error {
	changes := batch.changes()
	if len(changes) == 0 {
		return nil
	}
	unanswered, err := b.request(ctx, "ChangeResourceRecordSets", func(ctx context.Context) error {
		input := &sdk.ChangeResourceRecordSetsInput{HostedZoneId: &hosted.id, ChangeBatch: &types.ChangeBatch{Changes: changes}}
		reply, err := b.client.ChangeResourceRecordSets(ctx, input)
		if err == nil && reply.ChangeInfo == nil {
			return errPartial
		}
		return err
	})
	if err != nil && unanswered {
		return fmt.Errorf("%w, and %w", err, backend.ErrMaybeApplied)
	}
	return err
}

// remember keeps the spellings of a listing true after a batch.
func remember(listed map[setKey]listedSet, batch batch) {
	for _, r := range batch.replacements {
		if _, ok := listed[r.key]; ok {
			listed[r.key] = r.spelling
		}
	}
}

// replacement is a DELETE of the exact old set and a CREATE of the new one. Either may be missing. Unlike an UPSERT, the pair
// fails if someone else has changed the set since it was read, and so cannot remove a record that the plan never saw.
type replacement struct {
	key      setKey
	was, now *types.ResourceRecordSet
	// spelling is how the set is listed afterwards.
	spelling listedSet
	size     size
}

func newReplacement(set backend.Set, listed listedSet) (replacement, error) {
	if !slices.Contains(writableTypes, set.Type) {
		return replacement{}, fmt.Errorf("records of the type %v cannot be written there", rrtype.Type(set.Type))
	}
	if len(set.Now) > maxSetRecords {
		return replacement{}, fmt.Errorf("it has %d records, and a set may have %d", len(set.Now), maxSetRecords)
	}
	was, err := spell(set.Name, set.Was, listed)
	if err != nil {
		return replacement{}, err
	}
	now, err := spell(set.Name, set.Now, listed)
	if err != nil {
		return replacement{}, err
	}
	r := replacement{key: setKey{set.Name, set.Type}, was: was.recordSet(set.Was), now: now.recordSet(set.Now), spelling: now}
	r.size = sizeOf(r.was).plus(sizeOf(r.now))
	if !r.size.fits() {
		// Two requests would leave the name without the set in between, and for good if the second failed.
		return replacement{}, fmt.Errorf("its old and new values have %d characters in %d records, and one change may have %d in %d: "+
			"make the set smaller, or delete it first", r.size.characters, r.size.records, maxBatchCharacters, maxBatchRecords)
	}
	return r, nil
}

// spell keeps the spelling of the name and of each record that the listing has.
func spell(name string, records []dns.RR, listed listedSet) (spelled listedSet, err error) {
	spelled = listedSet{name: listed.name, values: map[string][]string{}}
	if spelled.name == "" {
		spelled.name, err = formatName(name)
		if err != nil {
			return listedSet{}, err
		}
	}
	for _, rr := range records {
		text := zonefile.Text(rr)
		if known, ok := listed.values[text]; ok {
			spelled.values[text] = known
			continue
		}
		value, err := formatValue(rr)
		if err != nil {
			return listedSet{}, err
		}
		if len(value) > maxValueCharacters {
			return listedSet{}, fmt.Errorf("a value has %d characters, and may have %d", len(value), maxValueCharacters)
		}
		spelled.values[text] = []string{value}
	}
	return spelled, nil
}

// recordSet returns the records, which s spells, as the API takes them. It returns nil for none.
func (s listedSet) recordSet(records []dns.RR) *types.ResourceRecordSet {
	if len(records) == 0 {
		return nil
	}
	header := records[0].Header()
	recordType := types.RRType(rrtype.Type(header.Rrtype).String())
	set := &types.ResourceRecordSet{Name: &s.name, Type: recordType, TTL: aws.Int64(int64(header.Ttl))}
	for _, rr := range records {
		for _, value := range s.values[zonefile.Text(rr)] {
			set.ResourceRecords = append(set.ResourceRecords, types.ResourceRecord{Value: &value})
		}
	}
	return set
}

// plan spells the groups, and packs them into batches.
func plan(groups []backend.Group, listed map[setKey]listedSet) ([]batch, error) {
	var packer packer
	for _, group := range groups {
		var replacements []replacement
		for _, set := range group.Sets {
			key := setKey{set.Name, set.Type}
			r, err := newReplacement(set, listed[key])
			if err != nil {
				return nil, fault.Refused("nothing was changed, since Route 53 cannot take %v: %w", key, err)
			}
			replacements = append(replacements, r)
		}
		packer.addGroup(replacements)
	}
	return packer.finish(), nil
}
