from kmeans_engine.kernels.plus_plus import largest_stock, stock_size


def test_the_room_for_a_stock_holds_every_stock_on_the_way_to_k():
    for k in range(1, 70):
        for trials, d in [(1, 500), (3, 2), (7, 500)]:
            assert largest_stock(k, trials, d) == max(stock_size(count, k, trials, d) for count in range(k))
