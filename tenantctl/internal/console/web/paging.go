package web

import "strconv"

// PageSize is how many rows a list shows at once.
const PageSize = 50

// Pager is what the template "pager" draws. A list that is paged by a cursor fills in only Previous and Next.
type Pager struct {
	// First and Last count from 1.
	First, Last, Total int
	// Previous and Next are URLs, or empty.
	Previous, Next string
}

// Paginate returns the items of the page that the URL's parameter "page" names, or of the nearest that there is.
func Paginate[T any](r *Request, items []T) ([]T, Pager) {
	pages := max(1, (len(items)+PageSize-1)/PageSize)
	page, _ := strconv.Atoi(r.Query("page"))
	page = min(max(page, 1), pages)
	start, end := (page-1)*PageSize, min(page*PageSize, len(items))
	pager := Pager{First: start + 1, Last: end, Total: len(items)}
	if page > 1 {
		pager.Previous = r.URLWith("page", strconv.Itoa(page-1))
	}
	if page < pages {
		pager.Next = r.URLWith("page", strconv.Itoa(page+1))
	}
	return items[start:end], pager
}

// URLWith returns this page's URL with one parameter changed. An empty value takes it out.
func (r *Request) URLWith(name, value string) string {
	changed := *r.HTTP.URL
	query := changed.Query()
	query.Del(name)
	if value != "" {
		query.Set(name, value)
	}
	changed.RawQuery = query.Encode()
	return changed.RequestURI()
}
