package zonefile

import (
	"errors"
	"regexp"
	"strings"
)

var (
	namedConf   = regexp.MustCompile(`^\s*(zone|key|view|acl)\s+"[^"\n]*"[^;\n]*\{|^\s*options\s*\{`)
	json        = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)
	digTransfer = regexp.MustCompile(`(?i)^<<>> DiG .*\baxfr\b`)
)

// checkFormat names the files that are often taken for a zone file.
func checkFormat(text string) error {
	start := text[:min(len(text), 512)]
	switch {
	case strings.HasPrefix(start, "\x00\x00\x00\x02"):
		return errors.New("this is BIND's raw format, in which a secondary keeps its zones: " +
			"make text of it with `named-compilezone -f raw -F text -o OUT ZONE FILE`")
	case strings.HasPrefix(start, ";BIND LOG V9"):
		return errors.New("this is BIND's journal of a zone's changes: run `rndc sync`, and take the zone's own file")
	case strings.HasPrefix(start, "\x1f\x8b"), strings.HasPrefix(start, "PK\x03\x04"):
		return errors.New("the file is compressed: unpack it first")
	case strings.Contains(start, "\x00"):
		return errors.New("the file is not text, or is UTF-16 with no byte order mark: save it as UTF-8")
	case namedConf.MatchString(start):
		return errors.New("this is BIND's configuration: take the file that its zone statement names")
	case json.MatchString(start):
		return errors.New("this is JSON: export the zone in BIND's format")
	}
	return nil
}

// transcript follows what dig says in comments about a transfer. One that broke off is otherwise a valid, smaller zone.
type transcript struct{ begun, ended, failed bool }

func (t *transcript) note(comments []string) {
	for _, comment := range comments {
		comment = strings.Trim(comment, "; \t")
		t.begun = t.begun || digTransfer.MatchString(comment)
		t.ended = t.ended || strings.HasPrefix(comment, "XFR size: ")
		t.failed = t.failed || comment == "Transfer failed."
	}
}

// check takes the number of SOAs too, since a transfer ends with a second one, and dig's last line can be turned off.
func (t *transcript) check(soas int) error {
	if t.failed || t.begun && !t.ended && soas < 2 {
		return errors.New("this is dig's output of a transfer that failed or is cut off: " +
			"run dig again, with a key that may transfer the zone")
	}
	return nil
}
