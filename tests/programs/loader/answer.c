/* A library that passes for an MPI, of no known family. Its one function gives ANSWER. */
#ifndef ANSWER
#define ANSWER 1
#endif

int PMPI_Comm_size(void) {
    return 0;
}

int MPI_Barrier(int unused) {
    (void)unused;
    return ANSWER;
}
