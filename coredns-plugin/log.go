package tenantzone

import (
	"bytes"
	golog "log"
	"strings"

	clog "github.com/coredns/coredns/plugin/pkg/log"
)

var log = logger{clog.NewWithPlugin(pluginName)}

// logger implements serverlog.Logger.
type logger struct{ clog.P }

// InfoLines makes one write where the format lets it: a write for each update would be a tenth of its cost.
func (l logger) InfoLines(lines []byte) {
	const between = "\n[INFO] plugin/" + pluginName + ": "
	newline := []byte{'\n'}
	each := bytes.SplitSeq(bytes.TrimSuffix(lines, newline), newline)
	if clog.IsJSON() || golog.Flags() != 0 || golog.Prefix() != "" {
		for line := range each {
			l.Info(string(line))
		}
		return
	}
	var text strings.Builder
	text.Grow(len(lines) + bytes.Count(lines, newline)*len(between))
	for line := range each {
		text.WriteString(between)
		text.Write(line)
	}
	l.Info(strings.TrimPrefix(text.String(), between))
}
