// Package link is empty on Windows, which has no sockets that carry open files.
package link
