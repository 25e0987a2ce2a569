package inventory

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAHostCostsTheSameHoweverManyGroupsAreAboveIt(t *testing.T) {
	const count = 2000
	var text strings.Builder
	text.WriteString("[g0:vars]\nansible_host=10.0.0.1\n")
	for i := range count {
		fmt.Fprintf(&text, "[g%d:children]\ng%d\n", i, i+1)
	}
	fmt.Fprintf(&text, "[g%d]\nh[1:%[1]d]\n", count)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	hosts, err := Parse(text.String(), "")
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	require.Len(t, hosts, count)
	assert.Equal(t, "[10.0.0.1]", fmt.Sprint(hosts[0].Addrs))
	assert.Less(t, int(after.TotalAlloc-before.TotalAlloc)/count, 20_000)
}

func TestGroupsHaveALimit(t *testing.T) {
	inv := newInventory()
	var err error
	for i := 0; err == nil; i++ {
		_, err = inv.group(fmt.Sprint(i), nil)
	}
	assert.ErrorIs(t, err, errTooManyGroups)
	assert.Len(t, inv.groups, maxGroups)
}
