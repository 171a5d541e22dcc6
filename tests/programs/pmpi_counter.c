// A plain PMPI tool. Each rank writes the calls and bytes of a few functions to counted-RANK.json.

#include <mpi.h>
#include <stdio.h>

#define FUNCTIONS(X) X(Send) X(Isend) X(Irecv) X(Sendrecv) X(Bcast) X(Allreduce) X(Alltoall) X(Allgather) X(Barrier)
#define DEFINE(name) static long long name##_calls, name##_bytes;
FUNCTIONS(DEFINE)

static long long bytes_of(int count, MPI_Datatype type, int peer) {
    int size = 0;
    if (count > 0 && peer != MPI_PROC_NULL) PMPI_Type_size(type, &size);
    return (long long)count * size;
}

static int size_of(MPI_Comm comm) {
    int size = 0;
    PMPI_Comm_size(comm, &size);
    return size;
}

#define COUNT(name, bytes) (++name##_calls, name##_bytes += (bytes))

int MPI_Send(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
    COUNT(Send, bytes_of(count, datatype, dest));
    return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request* request) {
    COUNT(Isend, bytes_of(count, datatype, dest));
    return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Irecv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm, MPI_Request* request) {
    COUNT(Irecv, bytes_of(count, datatype, source));
    return PMPI_Irecv(buf, count, datatype, source, tag, comm, request);
}

int MPI_Sendrecv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag, void* recvbuf,
                 int recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm, MPI_Status* status) {
    COUNT(Sendrecv, bytes_of(sendcount, sendtype, dest));
    return PMPI_Sendrecv(sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount, recvtype, source, recvtag,
                         comm, status);
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
    COUNT(Bcast, bytes_of(count, datatype, 0));
    return PMPI_Bcast(buffer, count, datatype, root, comm);
}

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
    COUNT(Allreduce, bytes_of(count, datatype, 0));
    return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Alltoall(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                 MPI_Datatype recvtype, MPI_Comm comm) {
    COUNT(Alltoall, size_of(comm) * bytes_of(recvcount, recvtype, 0));
    return PMPI_Alltoall(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
}

int MPI_Allgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                  MPI_Datatype recvtype, MPI_Comm comm) {
    COUNT(Allgather, bytes_of(recvcount, recvtype, 0));
    return PMPI_Allgather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
}

int MPI_Barrier(MPI_Comm comm) {
    COUNT(Barrier, 0);
    return PMPI_Barrier(comm);
}

int MPI_Finalize(void) {
    int rank = 0;
    char path[32];
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    snprintf(path, sizeof path, "counted-%d.json", rank);
    FILE* file = fopen(path, "w");
    if (file == NULL) return MPI_ERR_OTHER;
#define PRINT(name) fprintf(file, "\"MPI_" #name "\": [%lld, %lld], ", name##_calls, name##_bytes);
    fputs("{", file);
    FUNCTIONS(PRINT)
    fputs("\"MPI_Finalize\": [1, 0]}\n", file);
    fclose(file);
    return PMPI_Finalize();
}
