// With -DLIBRARY, an MPI of no known ABI. Otherwise its user, which also looks for a function that it lacks.

#include <stdio.h>

int MPI_Reduce(const char* text, long first, long second, long third, long fourth, long fifth, long sixth);

#ifdef LIBRARY
int MPI_Reduce(const char* text, long first, long second, long third, long fourth, long fifth, long sixth) {
    return printf("%s %ld\n", text, first + second + third + fourth + fifth + sixth);
}
#else
__attribute__((weak)) int MPI_Init(int*, char***);

int main(void) {
    printf("MPI_Init is %s\n", MPI_Init ? "there" : "absent");
    for (long i = 0; i < 3; ++i) printf("%d\n", MPI_Reduce("sum", 1, 2, 3, 4, 5, i));
    return 0;
}
#endif
