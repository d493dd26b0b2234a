package mcp

import (
	"slices"
	"strings"
)

// This file tells the messages that can bring a server's data to a model from those that only keep a session going.

// upkeep are the requests whose answers have no such data. The lists only describe what there is.
var upkeep = []string{
	"initialize", "server/discover", "ping", "logging/setLevel", "roots/list",
	listMethod, "prompts/list", "resources/list", "resources/templates/list",
	"resources/subscribe", "resources/unsubscribe", "subscriptions/listen",
}

// AsksForContent returns the method of the first message, in the request or its batch, whose answer can have a server's data. It returns "" if there is none.
func (r *Request) AsksForContent() (method string) {
	for _, message := range r.Message.messages() {
		if message.isRequest() && !slices.Contains(upkeep, message.method()) {
			return strings.Clone(message.method())
		}
	}
	return ""
}

// TasksNamed returns the id of each task that the request, or any in its batch, asks about.
func (r *Request) TasksNamed() (ids []string) {
	for _, message := range r.Message.messages() {
		if id := message.Get("params", "taskId").Text(); id != "" && strings.HasPrefix(message.method(), "tasks/") {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// BringsContent reports whether a message on a server's own stream is a result, or a request such as one for sampling. Notifications are for the host.
func (j JSON) BringsContent() bool {
	return j.isResponse() || j.isRequest() && !slices.Contains(upkeep, j.method())
}
