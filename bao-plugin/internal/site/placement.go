package site

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// MatchesPool reports whether a pool has each of the tenant's pool_attributes, with the same value.
func (t Tenant) MatchesPool(pool Pool) bool {
	for key, wanted := range t.PoolAttributes {
		if value, found := pool.Attributes[key]; !found || value != wanted {
			return false
		}
	}
	return true
}

// ChoosePool puts the tenant in the one pool that matches them.
func (t *Tenant) ChoosePool(pools []Pool) error {
	if err := checkMetadata("pool_attributes", t.PoolAttributes); err != nil {
		return err
	}
	var matching []Pool
	for _, pool := range pools {
		if t.MatchesPool(pool) {
			matching = append(matching, pool)
		}
	}
	switch len(matching) {
	case 0:
		return refusal.Invalid("pool_attributes: no pool has all of them: "+
			"change them, or write pools instead. The pools are: %s", describePools(pools))
	case 1:
		t.Pools = []string{matching[0].Name}
		return nil
	}
	return refusal.Invalid("pool_attributes: %d pools have all of them: "+
		"add one that tells them apart, or write pools instead. They are: %s", len(matching), describePools(matching))
}

func describePools(pools []Pool) string {
	if len(pools) == 0 {
		return "none yet"
	}
	texts := make([]string, len(pools))
	for i, pool := range pools {
		var pairs []string
		for _, key := range slices.Sorted(maps.Keys(pool.Attributes)) {
			pairs = append(pairs, key+"="+pool.Attributes[key])
		}
		texts[i] = fmt.Sprintf("%s (%s)", pool.Name, cmp.Or(strings.Join(pairs, ", "), "no attributes"))
	}
	return strings.Join(texts, "; ")
}
