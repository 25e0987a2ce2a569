package memory

import (
	"os"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const someMappings = `00400000-0150b000 r-xp 00000000 fe:00 99     /opt/my dns/coredns
Anonymous:             0 kB
0150b000-02881000 r--p 0110b000 fe:00 99     /opt/my dns/coredns
Anonymous:             8 kB
02881000-02936000 rw-p 02481000 fe:00 99     /opt/my dns/coredns
Anonymous:             0 kB
7fd4784a6000-7fd4785a6000 r--s 00000000 fe:00 98     /var/lib/feed.db
Anonymous:             0 kB
7fd4786a6000-7fd478718000 ---p 00000000 00:00 0 
Anonymous:             0 kB
`

func TestOnlyTheProgramsUnwrittenMappingsAreChosen(t *testing.T) {
	assert.Equal(t, []mapping{{0x400000, 0x150b000}}, cleanMappings(someMappings, "/opt/my dns/coredns"))
	assert.Empty(t, cleanMappings(someMappings, ""))
}

func FuzzAChosenMappingIsOfTheFile(f *testing.F) {
	f.Add(someMappings, "/var/lib/feed.db")
	f.Fuzz(func(t *testing.T, smaps, file string) {
		if len(cleanMappings(smaps, file)) > 0 {
			require.Contains(t, smaps, " "+file+"\n")
		}
	})
}

func kilobytes(t *testing.T, field string) int {
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(t, err)
	found := regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)
	require.NotNil(t, found, field)
	number, err := strconv.Atoi(string(found[1]))
	require.NoError(t, err)
	return number
}

func TestTheProgramRunsOnWhenItIsUnmapped(t *testing.T) {
	program, err := os.Executable()
	require.NoError(t, err)
	smaps, err := os.ReadFile("/proc/self/smaps")
	require.NoError(t, err)
	before := cleanMappings(string(smaps), program)
	require.NotEmpty(t, before)
	UnmapProgram()
	assert.Equal(t, before, cleanMappings(string(smaps), program))
}

func TestSparseMemoryIsNotResidentWhereTheHeapHasBeenUsed(t *testing.T) {
	const size = 64 << 20
	clear(Sparse(size))
	runtime.GC()
	before := kilobytes(t, "RssAnon")
	again := Sparse(size)
	assert.Less(t, kilobytes(t, "RssAnon"), before-1024)
	runtime.KeepAlive(again)
}
