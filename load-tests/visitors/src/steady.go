// Posts to a URL until standard input ends. It prints a line once it is under way, a line for each failure, and then the
// number of requests that got a 200.
package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const callers = 8

func post(client *http.Client) error {
	response, err := client.Post(os.Args[1], "text/plain", strings.NewReader("a=1"))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s", response.Proto, response.Status)
	}
	return nil
}

func main() {
	var answered atomic.Int64
	var isDone atomic.Bool
	var started sync.WaitGroup
	var finished sync.WaitGroup
	for _, transport := range []*http.Transport{{}, {ForceAttemptHTTP2: true}, {DisableKeepAlives: true}} {
		transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
		transport.MaxIdleConnsPerHost = callers
		client := &http.Client{Transport: transport, Timeout: time.Minute}
		for caller := 0; caller < callers; caller++ {
			started.Add(1)
			finished.Add(1)
			go func() {
				defer finished.Done()
				var first sync.Once
				for !isDone.Load() {
					if err := post(client); err != nil {
						fmt.Println(err)
					} else {
						answered.Add(1)
					}
					first.Do(started.Done)
					time.Sleep(10 * time.Millisecond)
				}
			}()
		}
	}
	started.Wait()
	fmt.Println("under way")
	io.Copy(io.Discard, os.Stdin)
	isDone.Store(true)
	finished.Wait()
	fmt.Println(answered.Load())
}
