// Go preempts its goroutines with SIGURG, on whichever signal stack it finds.
package main

import "C"
import "fmt"

func main() {
	sums := make(chan int)
	for worker := 0; worker < 8; worker++ {
		go func() {
			sum := 0
			for i := 0; i < 30000000; i++ {
				sum += i % 7
			}
			sums <- sum
		}()
	}
	for worker := 0; worker < 8; worker++ {
		fmt.Println(<-sums)
	}
}
