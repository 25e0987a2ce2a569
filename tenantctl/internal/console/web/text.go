package web

import (
	"html/template"
	"net/url"
	"strconv"
	"strings"
	"time"
)

var textFuncs = template.FuncMap{
	"number":   Number,
	"count":    Count,
	"relative": func(t time.Time) string { return Relative(t, time.Now()) },
	"date":     func(t time.Time) string { return t.UTC().Format("2 Jan 2006") },
	"datetime": func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") },
	"rfc3339":  func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"join":     func(separator string, words []string) string { return strings.Join(words, separator) },
	"shorten":  shorten,
	"link":     Link,
	"segment":  url.PathEscape,
}

// Number writes 12345 as 12,345.
func Number(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count writes "1 record" or "2 records". It is for nouns whose plural ends in s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Number(n) + " " + noun + "s"
}

// Relative writes "5 minutes ago" or "in 3 days".
func Relative(t, now time.Time) string {
	const day = 24 * time.Hour
	distance := t.Sub(now).Abs()
	in := func(unit time.Duration, noun string) string { return Count(int(distance.Round(unit)/unit), noun) }
	var span string
	switch {
	case distance < time.Minute && t.After(now):
		return "in under a minute"
	case distance < time.Minute:
		return "just now"
	case distance < time.Hour:
		span = in(time.Minute, "minute")
	case distance < 2*day:
		span = in(time.Hour, "hour")
	case distance < 730*day:
		span = in(day, "day")
	default:
		span = in(365*day, "year")
	}
	if t.After(now) {
		return "in " + span
	}
	return span + " ago"
}

func shorten(most int, text string) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return text
}
