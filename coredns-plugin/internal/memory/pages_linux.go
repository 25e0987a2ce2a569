package memory

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Sparse returns zeroed memory, of which only the pages that get written are resident. A plain make clears, and so touches, all
// that the heap has used before.
func Sparse(size int) []byte {
	b := make([]byte, size)
	_ = unix.Madvise(b[:size-size%os.Getpagesize()], unix.MADV_DONTNEED) // If that fails, they merely stay resident.
	return b
}

// UnmapProgram takes the program's code and constants out of the resident set. A start runs a little of every library, and the
// kernel maps far more than is touched. The pages stay in the page cache, and those that are used again come back from there.
// If that fails, they merely stay mapped.
func UnmapProgram() {
	program, _ := os.Readlink("/proc/self/exe")
	smaps, _ := os.ReadFile("/proc/self/smaps")
	for _, m := range cleanMappings(string(smaps), program) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

// cleanMappings returns those of a file that cannot be written and never were. The loader writes to some before it protects
// them, and they would lose that.
func cleanMappings(smaps, file string) (clean []mapping) {
	var current mapping
	var wanted bool
	for line := range strings.Lines(smaps) {
		var next mapping
		var permissions string
		_, err := fmt.Sscanf(line, "%x-%x %s", &next.start, &next.end, &permissions)
		if err == nil {
			current = next
			wanted = file != "" && strings.HasSuffix(line, " "+file+"\n") && !strings.Contains(permissions, "w")
		} else if wanted && strings.Join(strings.Fields(line), " ") == "Anonymous: 0 kB" {
			clean = append(clean, current)
		}
	}
	return clean
}
