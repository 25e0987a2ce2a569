package feed

import (
	"fmt"
	"strconv"
	"strings"
)

// maxSizesText keeps a poll's URL within what proxies take. It has room for about a hundred tenants.
const maxSizesText = 2 << 10

// Size is what a tenant's records take in one pool, as max_records and max_bytes count it.
type Size struct {
	Tenant         string
	Records, Bytes int
}

// FormatSizes writes as many sizes as fit one poll, and says how many that is.
func FormatSizes(sizes []Size) (text string, count int) {
	var entries []string
	length := 0
	for _, size := range sizes {
		entry := fmt.Sprintf("%s.%d.%d", size.Tenant, size.Records, size.Bytes)
		length += len(entry) + 1
		if length > maxSizesText {
			break
		}
		entries = append(entries, entry)
	}
	// A tenant's name has neither separator, and a URL escapes neither.
	return strings.Join(entries, "~"), len(entries)
}

// ParseSizes undoes FormatSizes. It passes over what it cannot read.
func ParseSizes(text string) []Size {
	if len(text) > maxSizesText {
		return nil
	}
	var sizes []Size
	for entry := range strings.SplitSeq(text, "~") {
		parts := strings.Split(entry, ".")
		if len(parts) != 3 || parts[0] == "" || len(parts[0]) > 63 {
			continue
		}
		records, recordsErr := strconv.Atoi(parts[1])
		bytes, bytesErr := strconv.Atoi(parts[2])
		if recordsErr == nil && bytesErr == nil && records >= 0 && bytes >= 0 {
			sizes = append(sizes, Size{parts[0], records, bytes})
		}
	}
	return sizes
}
