package namemap

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestEachCopyKeepsWhatItHadWhileLaterOnesChange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	names := make([]dnsname.Name, 2000)
	for i := range names {
		names[i] = dnsname.MustParse(fmt.Sprintf("t%d.test", i))
	}
	copies := map[*Map[int]]map[dnsname.Name]int{}
	m, model := &Map[int]{}, map[dnsname.Name]int{}
	for range 40 {
		copies[m] = model
		m, model = m.Copy(), maps.Clone(model)
		for range 200 {
			name := names[random.IntN(len(names))]
			if random.IntN(4) > 0 {
				model[name] = 1 + random.IntN(1000)
				m.Set(name, model[name])
				continue
			}
			had, _ := m.Delete(name)
			require.Equal(t, model[name], had)
			delete(model, name)
		}
	}
	require.Equal(t, 4096, m.slots(), "it has grown with its names")
	for m, model := range copies {
		got := map[dnsname.Name]int{}
		for _, name := range names {
			if value, found := m.Get(name); found {
				got[name] = value
			}
		}
		require.Equal(t, model, got)
		require.Equal(t, len(model), m.len)
	}
}
