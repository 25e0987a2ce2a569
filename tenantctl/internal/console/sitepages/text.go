package sitepages

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

// roundedSize writes bytes for reading, as in 1.5 MiB.
func roundedSize(bytes int) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// exactSize writes bytes for a form, which must give the same number back.
func exactSize(bytes int) string {
	for _, unit := range []struct {
		name  string
		bytes int
	}{{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}} {
		if bytes > 0 && bytes%unit.bytes == 0 {
			return strconv.Itoa(bytes/unit.bytes) + unit.name
		}
	}
	return strconv.Itoa(bytes)
}

var limitNames = map[string]string{
	"max_records": "Records", "max_bytes": "Size of records", "max_keys": "Keys", "max_zones": "Further zones", "max_certs": "Certificates",
}

// limitName words a limit's field. A later engine may have one that is not known here.
func limitName(field string) string { return cmp.Or(limitNames[field], field) }

func duration(seconds int) string { return (time.Duration(seconds) * time.Second).String() }

// endTone says how near a certificate's end is.
func endTone(end time.Time) string {
	switch left := time.Until(end); {
	case left <= 0:
		return "bad"
	case left < 14*24*time.Hour:
		return "warn"
	}
	return ""
}

// span is a part of a sentence.
type span struct {
	Text   string
	IsCode bool
}

// codeSpans splits a sentence that has commands between backticks.
func codeSpans(sentence string) []span {
	var spans []span
	for i, text := range strings.Split(sentence, "`") {
		spans = append(spans, span{text, i%2 == 1})
	}
	return spans
}

// maxNamed is how many of one kind a confirmation names.
const maxNamed = 12

// counted writes "2 keys: ci, default". names may have only some of them.
func counted(count int, noun string, names []string) string {
	names = names[:min(len(names), maxNamed)]
	if len(names) == 0 {
		return web.Count(count, noun)
	}
	text := web.Count(count, noun) + ": " + strings.Join(names, ", ")
	if count > len(names) {
		text += fmt.Sprintf(" and %s more", web.Number(count-len(names)))
	}
	return text
}
